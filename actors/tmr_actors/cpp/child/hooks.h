// The user's code is compiled to call a hook before each load and store (hooks.cpp). Each host
// defines what then happens. `caller` is the address that the hook returns to.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace tmr {

using Address = const volatile void *;
using Caller = const void *;

// The range of addresses in which tensors lie. A hook has nothing to do for any other.
struct Arena {
    uint64_t start;
    uint64_t size;

    bool holds(Address address) const { return reinterpret_cast<uint64_t>(address) - start < size; }
};

inline Arena arena = {0, 0};

void before_load(Address address, size_t size, Caller caller);
void before_copy(Address from, size_t size, Caller caller); // the load of a memcpy
void before_store(Address address, size_t size, Caller caller);

// A store that may come only after a call, whose result it stores.
void before_late_store(Address address, size_t size, Caller caller);
void before_load_for_call(Address address, size_t size, Caller caller); // perhaps for that call

// A load that is volatile or atomic, as in a loop that waits.
void before_poll(Address address, size_t size, Caller caller);
void before_atomic_load(Address address, size_t size, Caller caller);
void before_volatile_store(Address address, size_t size, Caller caller);
void before_atomic_store(Address address, size_t size, Caller caller);

enum class Update { ADD, SET, OTHER };
void before_update(Address address, size_t size, Caller caller, Update kind);
void before_exchange(Address address, size_t size, Caller caller, uint64_t value);

} // namespace tmr
