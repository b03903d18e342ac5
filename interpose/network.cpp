#include "network.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/lifetime.hpp"
#include "base/link.hpp"
#include "find_mpi.hpp"
#include "lookup.hpp"
#include "network_abi.hpp"

namespace sluice::front {
namespace {

// A fabric or a verbs device. An MPI opens several to choose among them, and closes the rest.
struct Opened {
  const void* handle = nullptr;
  int uses = 0;
  std::optional<Network> network;

  // A fabric's functions are reached through its tables, so it is given copies that lead here.
  ofi::Ops<ofi::Fabric::Close> fid_ops{};
  ofi::Ops<ofi::Fabric::OpenDomain> ops{};
  ofi::Fabric::Close* close = nullptr;
  ofi::Fabric::OpenDomain* open_domain = nullptr;

  void note(const char* kind, const char* name, std::size_t longest) {
    const auto ceiling = static_cast<Count>(std::min<std::size_t>(longest, kHuge));
    if (ceiling == 0 || (network && ceiling > network->ceiling)) return;
    network = {.ceiling = ceiling};
    std::snprintf(network->name.data(), network->name.size(), "%s %s", kind, name);
  }
};

// Holds a lock while it lives. Entries stay for good, since a fabric points into its own.
class Ledger : Immovable {
 public:
  Ledger() { pthread_mutex_lock(&mutex_); }
  ~Ledger() { pthread_mutex_unlock(&mutex_); }

  // Null if there is no room.
  Opened* add(const void* handle) {
    if (length_ == entries_.size()) return nullptr;
    return &(entries_[length_++] = {.handle = handle, .uses = 1, .network = {}});
  }

  // The latest, as addresses are used again.
  Opened* find(const void* handle) {
    for (std::size_t i = length_; i-- > 0;) {
      if (entries_[i].handle == handle) return &entries_[i];
    }
    return nullptr;
  }

  void close(const void* handle) {
    if (Opened* entry = find(handle)) --entry->uses;
  }

  Network narrowest() {
    Network least;
    for (const Opened& entry : std::span(entries_).first(length_)) {
      const bool is_in_use = entry.uses > 0 && entry.network;
      if (is_in_use && entry.network->ceiling <= least.ceiling) least = *entry.network;
    }
    return least;
  }

 private:
  static inline pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  static constinit inline std::array<Opened, 32> entries_{};
  static inline std::size_t length_ = 0;
};

// What the MPI would have called.
ofi::OpenFabric* real_open_fabric = nullptr;
verbs::OpenDevice* real_open_device = nullptr;
verbs::CloseDevice* real_close_device = nullptr;
verbs::QueryPort* query_port = nullptr;
verbs::GetDeviceName* get_device_name = nullptr;

// Only tagged endpoints get the program's messages whole. Over others the MPI cuts them up itself.
int open_domain(ofi::Fabric* fabric, ofi::Info* info, void* domain, void* context) {
  Opened& entry = *Ledger().find(fabric);
  const int error = entry.open_domain(fabric, info, domain, context);
  if (error == 0 && (info->caps & ofi::kTagged) != 0) {
    const Ledger locked;
    entry.note("libfabric's provider", info->fabric_attr->prov_name, info->ep_attr->max_msg_size);
  }
  return error;
}

int close_fabric(ofi::Fabric* fabric) {
  const Opened& entry = *Ledger().find(fabric);
  const int error = entry.close(fabric);
  if (error == 0) Ledger().close(fabric);
  return error;
}

bool can_be_copied(const auto* table) {
  return table->size > sizeof table->size && table->size <= sizeof *table;
}

// Returns the function that is replaced.
template <class Function>
Function* divert(ofi::Ops<Function>*& table, ofi::Ops<Function>& copy, Function* replacement) {
  std::memcpy(&copy, table, table->size);
  table = &copy;
  return std::exchange(copy.first, replacement);
}

int open_fabric(ofi::FabricAttributes* attributes, ofi::Fabric** made, void* context) {
  const int error = real_open_fabric(attributes, made, context);
  if (error != 0) return error;
  ofi::Fabric& fabric = **made;
  Ledger ledger;
  Opened* entry = ledger.find(&fabric);
  if (entry != nullptr && fabric.ops == &entry->ops) {
    ++entry->uses;  // PSM3 hands out one fabric to all who ask.
    return 0;
  }
  entry =
      can_be_copied(fabric.fid_ops) && can_be_copied(fabric.ops) ? ledger.add(&fabric) : nullptr;
  if (entry != nullptr) {
    entry->close = divert(fabric.fid_ops, entry->fid_ops, close_fabric);
    entry->open_domain = divert(fabric.ops, entry->ops, open_domain);
  }
  return 0;
}

void* open_device(void* device) {
  void* const context = real_open_device(device);
  Ledger ledger;
  Opened* const entry = context != nullptr ? ledger.add(context) : nullptr;
  verbs::PortAttributes port{};
  for (std::uint8_t i = 1; entry != nullptr && i != 0 && query_port(context, i, &port) == 0; ++i) {
    if (port.state != verbs::kActive) continue;
    entry->note("the verbs port of", get_device_name(device), port.max_msg_sz);
  }
  return context;
}

int close_device(void* context) {
  Ledger().close(context);
  return real_close_device(context);
}

void* look_up_version(void* library, const char* name, const char* version) {
  void* const function = dlvsym(library, name, version);
  if (function == nullptr || std::strcmp(name, "fi_fabric") != 0) return function;
  real_open_fabric = reinterpret_cast<ofi::OpenFabric*>(function);
  return reinterpret_cast<void*>(open_fabric);
}

// Finds what the loader binds this import of the object to, which it may not have done yet.
template <class Function>
bool find_real(const Object& object, const char* name, Function*& real) {
  void* function = lookup(RTLD_DEFAULT, name);
  if (void* const own =
          function == nullptr ? dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD) : nullptr) {
    function = lookup(own, name);
    dlclose(own);
  }
  if (function != nullptr) real = reinterpret_cast<Function*>(function);
  return function != nullptr;
}

// Null for an import that is to be left.
void* watcher_for(const Object& object, std::string_view name) {
  if (name == "fi_fabric" && find_real(object, "fi_fabric", real_open_fabric)) {
    return reinterpret_cast<void*>(open_fabric);
  }
  if (name == "ibv_open_device" && find_real(object, "ibv_open_device", real_open_device) &&
      find_real(object, "ibv_query_port", query_port) &&
      find_real(object, "ibv_get_device_name", get_device_name)) {
    return reinterpret_cast<void*>(open_device);
  }
  if (name == "ibv_close_device" && find_real(object, "ibv_close_device", real_close_device)) {
    return reinterpret_cast<void*>(close_device);
  }
  // Intel MPI opens libfabric itself. It never asks for RTLD_NEXT, which depends on the caller.
  if (name == "dlvsym" && object.definition("impi_malloc") != nullptr) {
    return reinterpret_cast<void*>(look_up_version);
  }
  return nullptr;
}

}  // namespace

bool may_open_network(const Object& object) {
  std::string_view file = object.path;
  file.remove_prefix(file.rfind('/') + 1);
  const auto is_in_name = [file](const char* part) { return file.find(part) != file.npos; };
  return std::ranges::any_of(std::array{"mca_mtl_", "mca_btl_", "libopen-pal", "mca_common_ofi"},
                             is_in_name) ||
         object.definition(kLandmark) != nullptr;
}

void watch_network_of(const Object& object) {
  [[maybe_unused]] const bool is_refused = object.any_import([&](Object::Import import) {
    void* const watcher = watcher_for(object, import.name);
    return watcher != nullptr &&
           !(object.holds(import.word, PF_W) && object.rebind(import.word, watcher));
  });
}

}  // namespace sluice::front

void sluice_network(sluice::Network* network) { *network = sluice::front::Ledger().narrowest(); }
