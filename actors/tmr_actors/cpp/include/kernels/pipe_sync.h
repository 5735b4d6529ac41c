// Waits for a core's own pipelines, which the emulator does not model.
#pragma once

inline void pipe_sync() {}
