// Scalar code really loads and stores at a buffer's address, so the pages that it touches are
// copied there. They stay until its unit pauses or ends, or a tile instruction needs the buffer.
#pragma once

#include "buffer.h"

namespace tmr {

constexpr int64_t PAGE = 1 << 12;

// Puts a page's bytes at their address, unless they are there. Returns a copy of their flags.
Flag *open_page(Buffer &buffer, int64_t number);
bool has_open_pages(const Buffer &buffer);

// Each of these takes bytes that lie in open pages.
std::string flags_in_pages(Buffer &buffer, int64_t offset, int64_t length);
void set_flags_in_pages(Buffer &buffer, int64_t offset, int64_t length, Flag flag = KNOWN);
// Changes the bytes that scalar code sees, and not their flags. They are never written back.
void show_in_pages(Buffer &buffer, int64_t offset, int64_t length, const void *bytes);
bool have_changed(Buffer &buffer, int64_t offset, int64_t length); // since `write_back`
void write_back(Buffer &buffer, int64_t offset, int64_t length);

// Closes a buffer's pages, or with null all pages. Gives the address of a byte that has changed
// and was not written back, or else 0.
uint64_t close_pages(const Buffer *buffer);

// Makes any touch of those addresses fault, until `open_page` is next called for them.
void hide_pages();

} // namespace tmr
