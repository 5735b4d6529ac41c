"""``make bench`` prints every table; ``make bench ONLY=speed`` prints one part."""

import sys

from tests.benchmarks import answers, chips, cpp, detection, exports, growth, speed, tiles

PARTS = {"speed": speed, "growth": growth, "cpp": cpp, "exports": exports, "detection": detection}
PARTS |= {"tiles": tiles, "chips": chips, "answers": answers}

for name in sys.argv[1:] or PARTS:
    PARTS[name].main()
