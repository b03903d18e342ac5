// Sluice's own declarations of libfabric, against the real header.
#include "mpi/libfabric.hpp"

#include <rdma/fabric.h>

namespace sluice {

static_assert(ofi::kVersion == FI_VERSION(1, 5));
static_assert(ofi::kTagged == FI_TAGGED);
static_assert(ofi::kReliableDatagram == FI_EP_RDM);
static_assert(offsetof(ofi::EndpointAttributes, type) == offsetof(fi_ep_attr, type));
static_assert(offsetof(ofi::EndpointAttributes, max_msg_size) ==
              offsetof(fi_ep_attr, max_msg_size));
static_assert(offsetof(ofi::FabricAttributes, prov_name) == offsetof(fi_fabric_attr, prov_name));
static_assert(offsetof(ofi::Info, caps) == offsetof(fi_info, caps));
static_assert(offsetof(ofi::Info, ep_attr) == offsetof(fi_info, ep_attr));
static_assert(offsetof(ofi::Info, fabric_attr) == offsetof(fi_info, fabric_attr));

}  // namespace sluice
