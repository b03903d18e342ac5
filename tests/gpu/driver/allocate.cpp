// Every way of getting memory, and what the pointer queries say about each.
#include <algorithm>

#include "driver.h"

namespace standin {
namespace {

constexpr std::size_t kGranularity = std::size_t{2} << 20;

auto& reservations = *new std::map<CUdeviceptr, Range>;
auto& physical = *new std::map<CUmemGenericAllocationHandle, CUmemLocation>;

CUdeviceptr allocate(Kind kind, std::size_t bytes) {
  CUcontext context = current();
  forbid_during_capture();
  require(kind != Kind::device || bytes <= free_memory(), CUDA_ERROR_OUT_OF_MEMORY);
  const Range range = reserve(bytes);
  add({range, kind, context, context->device});
  return range.start;
}

void check_pinned_cap(std::size_t bytes) {
  const std::int64_t room = setting("STANDIN_PINNED_CAP", INT64_MAX) - counter("pinned bytes");
  require(static_cast<std::int64_t>(bytes) <= room, CUDA_ERROR_OUT_OF_MEMORY);
}

void* allocate_pinned(std::size_t bytes) {
  check_pinned_cap(bytes);
  return reinterpret_cast<void*>(allocate(Kind::pinned, bytes));
}

void release(CUdeviceptr address, std::initializer_list<Kind> kinds) {
  const Allocation allocation = starting_at(address);
  require(std::ranges::count(kinds, allocation.kind) == 1);
  forbid_during_capture();
  finish_before_freeing(allocation.range);
  remove(allocation.range);
}

template <class T>
void store(void* where, T value) {
  *static_cast<T*>(where) = value;
}

unsigned memory_type(const Allocation& allocation) {
  if (allocation.id == 0) {
    return 0;
  }
  // Drivers have given both answers for managed memory.
  const bool as_host = allocation.kind == Kind::managed && allocation.id % 2 == 0;
  return allocation.on_host() || as_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

void describe(const Allocation& allocation, CUpointer_attribute attribute, void* value) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store(value, memory_type(allocation));
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store(value, allocation.kind == Kind::managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return store(value, allocation.context);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store(value, allocation.device);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return store(value, allocation.id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store(value, allocation.reservation.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store(value, allocation.reservation.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return store<CUmemoryPool>(value, nullptr);
    default:
      require(false, CUDA_ERROR_NOT_SUPPORTED);
  }
}

}  // namespace
}  // namespace standin

using namespace standin;

DRIVER_CALL(cuMemAlloc, (CUdeviceptr * made, size_t bytes),
            { *made = allocate(Kind::device, bytes); })

DRIVER_CALL(cuMemAllocPitch,
            (CUdeviceptr * address, size_t* pitch, size_t width, size_t height, unsigned element), {
              require(element == 4 || element == 8 || element == 16);
              constexpr std::size_t kAlignment = 512;
              *pitch = (width + kAlignment - 1) / kAlignment * kAlignment;
              *address = allocate(Kind::device, *pitch * height);
            })

DRIVER_CALL(cuMemGetInfo, (size_t * free, size_t* total), {
  current();
  *free = free_memory();
  *total = total_memory();
})

DRIVER_CALL(cuMemAllocManaged, (CUdeviceptr * made, size_t bytes, unsigned),
            { *made = allocate(Kind::managed, bytes); })

DRIVER_CALL(cuMemFree, (CUdeviceptr address), {
  release(address, {Kind::device, Kind::managed, Kind::pooled});
})

DRIVER_CALL(cuMemAllocAsync, (CUdeviceptr * made, size_t bytes, CUstream stream), {
  const CUdevice device = resolve(stream)->context->device;
  const Range range = reserve(bytes);
  add({range, Kind::pooled, nullptr, device, range, 1U << device});
  *made = range.start;
})

DRIVER_CALL(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), {
  enqueue(resolve(stream), {[range = starting_at(address).range] { remove(range); }});
})

DRIVER_CALL(cuMemAllocHost, (void** made, size_t bytes), { *made = allocate_pinned(bytes); })

DRIVER_CALL(cuMemHostAlloc, (void** made, size_t bytes, unsigned),
            { *made = allocate_pinned(bytes); })

DRIVER_CALL(cuMemFreeHost, (void* pointer), { release(address_of(pointer), {Kind::pinned}); })

DRIVER_CALL(cuMemHostRegister, (void* pointer, size_t bytes, unsigned), {
  CUcontext context = current();
  const Range range{address_of(pointer), bytes};
  forbid_during_capture();
  require(!any_allocation_in(range), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  require(bytes > 0 && !standin_owns(pointer));
  check_pinned_cap(bytes);
  add({range, Kind::registered, context, context->device});
})

DRIVER_CALL(cuMemHostUnregister, (void* pointer), {
  current();
  require(find(address_of(pointer)) != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  release(address_of(pointer), {Kind::registered});
})

DRIVER_CALL(cuMemGetAllocationGranularity,
            (size_t * bytes, const CUmemAllocationProp*, CUmemAllocationGranularity_flags),
            { *bytes = kGranularity; })

DRIVER_CALL(cuMemAddressReserve,
            (CUdeviceptr * made, size_t bytes, size_t, CUdeviceptr, unsigned long long), {
              require(bytes % kGranularity == 0);
              const Range range = reserve(bytes);
              reservations[*made = range.start] = range;
            })

DRIVER_CALL(cuMemAddressFree, (CUdeviceptr start, size_t bytes), {
  require(!any_allocation_in({start, bytes}) && reservations.erase(start) == 1);
  unreserve({start, bytes});
})

DRIVER_CALL(cuMemCreate,
            (CUmemGenericAllocationHandle * made, size_t bytes,
             const CUmemAllocationProp* properties, unsigned long long),
            {
              require(bytes > 0 && bytes % kGranularity == 0);
              *made = counter("cuMemCreate");
              physical[*made] = properties->location;
            })

DRIVER_CALL(cuMemRelease, (CUmemGenericAllocationHandle handle),
            { require(physical.erase(handle) == 1); })

// The bytes belong to the mapping here, so a handle cannot be mapped in two places.
DRIVER_CALL(cuMemMap,
            (CUdeviceptr start, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
             unsigned long long),
            {
              const auto after = reservations.upper_bound(start);
              require(physical.contains(handle) && after != reservations.begin());
              const Range range{start, bytes};
              const Range reservation = std::prev(after)->second;
              require(range.end() <= reservation.end() && !any_allocation_in(range));
              const CUmemLocation place = physical[handle];
              const bool on_device = place.type == CU_MEM_LOCATION_TYPE_DEVICE;
              add({range, on_device ? Kind::mapped : Kind::mapped_host, nullptr,
                   on_device ? place.id : 0, reservation, 0});
            })

DRIVER_CALL(cuMemSetAccess,
            (CUdeviceptr start, size_t bytes, const CUmemAccessDesc* grants, size_t count), {
              for (CUdeviceptr at = start; at < start + bytes; at = starting_at(at).range.end()) {
                for (size_t i = 0; i < count; ++i) {
                  require(grants[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE,
                          CUDA_ERROR_NOT_SUPPORTED);
                  starting_at(at).accessible_from |= 1U << grants[i].location.id;
                }
              }
            })

DRIVER_CALL(cuMemUnmap, (CUdeviceptr start, size_t bytes), {
  for (CUdeviceptr at = start; at < start + bytes;) {
    const Range range = starting_at(at).range;
    release(at, {Kind::mapped, Kind::mapped_host});
    at = range.end();
  }
})

DRIVER_CALL(cuMemGetAddressRange, (CUdeviceptr * start, size_t* bytes, CUdeviceptr address), {
  current();
  const Allocation* const allocation = find(address);
  require(allocation != nullptr);
  if (start != nullptr) {
    *start = allocation->range.start;
  }
  if (bytes != nullptr) {
    *bytes = allocation->range.bytes;
  }
})

DRIVER_CALL(cuPointerGetAttribute,
            (void* value, CUpointer_attribute attribute, CUdeviceptr address), {
              require(find(address) != nullptr);
              describe(*find(address), attribute, value);
            })

DRIVER_CALL(cuPointerGetAttributes,
            (unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address), {
              const Allocation unknown{{}, Kind::device, nullptr, CU_DEVICE_INVALID};
              const Allocation* const allocation = find(address);
              for (unsigned i = 0; i < count; ++i) {
                describe(allocation == nullptr ? unknown : *allocation, attributes[i], values[i]);
              }
            })
