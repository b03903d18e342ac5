// A stand-in for NVIDIA's driver, libcuda.so.1. It has two devices and runs no kernels. Where the
// real driver has a choice, it makes the least forgiving one, and it aborts on the mistakes that
// hardware punishes only now and then.
//
//   STANDIN_GUARD_PAGES  the gap between allocations; 1 if unset
//   STANDIN_MAX_PITCH    the devices' CU_DEVICE_ATTRIBUTE_MAX_PITCH
//   STANDIN_MEMORY       the bytes that the devices share; 32 GiB if unset, and at most
//   STANDIN_PINNED_CAP   the most bytes that a process may pin
//   STANDIN_REACHABLE    if 1, the CPU can touch device memory, as on some AMD machines
//   STANDIN_SEED         picks the order in which independent streams finish
//
// The functions below are its own. They are weak, so a test that asks first also runs on hardware.
#pragma once

#include <cuda.h>

#include <cstdint>

extern "C" {

// How often a function has been called, by its exported name; "calls", for all of them; "pageable
// bytes", of asynchronous copies; or one of the gauges "streams", "events", "retains", "pending
// copies", "pinned bytes", "most pinned bytes" and "activations" (of primary contexts).
[[gnu::weak]] std::int64_t standin_count(const char* name);

// Lets `after` more calls of the function pass, and fails the next.
[[gnu::weak]] void standin_fail(const char* name, int after, CUresult error);

// Whether the address is one that the driver hands out, in this process or another.
[[gnu::weak]] bool standin_owns(const void* address);

// Whether the CPU faults on this address.
[[gnu::weak]] bool standin_on_device(const void* address);

// What a network card adds to such an address to reach the bytes. Finishes default-stream work.
[[gnu::weak]] std::intptr_t standin_aperture();
}
