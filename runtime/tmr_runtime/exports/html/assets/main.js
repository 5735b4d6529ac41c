// Fills the page in, and wires its controls up.

showVerdict();
showFindings();
showLegend();
showCriticalPath();
byId("signal-switch").hidden = !signals.length;
const timeline = new Timeline();
showChoice();

byId("search").onsubmit = (event) => {
  event.preventDefault();
  search(byId("query").value.trim());
};
byId("back").onclick = () => history.back();
byId("clear").onclick = () => go({});
byId("reveal").onclick = () => timeline.scrollToSelection();
byId("pan-left").onclick = () => timeline.move(-0.5, 1);
byId("pan-right").onclick = () => timeline.move(0.5, 1);
byId("zoom-in").onclick = () => timeline.move(0, 1 / 3);
byId("zoom-out").onclick = () => timeline.move(0, 3);
byId("zoom-all").onclick = () => timeline.move(0, Infinity);

const repaint = () => timeline.repaint();
for (const id of ["show-path", "show-signals", "magnify"]) byId(id).onchange = repaint;
matchMedia("(prefers-color-scheme: dark)").onchange = repaint;

addEventListener("popstate", showChoice);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") go({});
  if (event.key === "/" && event.target !== byId("query")) {
    event.preventDefault();
    byId("query").focus();
  }
});
