#pragma once

// clang-format off
#error "worker_chip_orch_endpoint.h talks to a live host process while the orchestration runs. The emulator has no such process, so it cannot run this file."
// clang-format on
