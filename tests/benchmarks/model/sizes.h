#pragma once

constexpr int ROWS = 16, WIDTH = 5120, TILE = 256, SLAB = 1024;
