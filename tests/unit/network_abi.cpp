// Sluice's own declarations of libfabric and libibverbs, against the real headers.
#include "network_abi.hpp"

#include <infiniband/verbs.h>
#include <rdma/fabric.h>

namespace sluice {

static_assert(ofi::kTagged == FI_TAGGED);
static_assert(offsetof(ofi::EndpointAttributes, max_msg_size) ==
              offsetof(fi_ep_attr, max_msg_size));
static_assert(offsetof(ofi::FabricAttributes, prov_name) == offsetof(fi_fabric_attr, prov_name));
static_assert(offsetof(ofi::Info, caps) == offsetof(fi_info, caps));
static_assert(offsetof(ofi::Info, ep_attr) == offsetof(fi_info, ep_attr));
static_assert(offsetof(ofi::Info, fabric_attr) == offsetof(fi_info, fabric_attr));
static_assert(offsetof(ofi::Fabric, fid_ops) == offsetof(fid_fabric, fid.ops));
static_assert(offsetof(ofi::Fabric, ops) == offsetof(fid_fabric, ops));
static_assert(offsetof(ofi::Ops<ofi::Fabric::Close>, first) == offsetof(fi_ops, close));
static_assert(offsetof(ofi::Ops<ofi::Fabric::OpenDomain>, first) ==
              offsetof(fi_ops_fabric, domain));

static_assert(verbs::kActive == IBV_PORT_ACTIVE);
static_assert(offsetof(verbs::PortAttributes, state) == offsetof(ibv_port_attr, state));
static_assert(offsetof(verbs::PortAttributes, max_msg_sz) == offsetof(ibv_port_attr, max_msg_sz));
static_assert(sizeof(verbs::PortAttributes) >= sizeof(ibv_port_attr));

}  // namespace sluice
