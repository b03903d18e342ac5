// Which job this process belongs to, and its place in it.
#pragma once

#include <string>
#include <string_view>

#include "base/key.hpp"

namespace sluice {

void set_own_rank(int rank);

// Once its ranks have agreed on a key.
void set_job(Key key, int ranks);

// Zero where there is no world.
int rank_in_world();

// Zero until the world's ranks have met.
int ranks_in_world();

// Until then, and with sessions alone, it is common to the children of one launcher's daemon.
Key job_key();

// The batch system's name for the job. Empty if there is none.
std::string batch_job();

std::string host_name();

// "rank 3 on HOST", or "pid 1234 on HOST" where there is no world.
std::string own_name();

// Fills in %j, %h and %r: the batch job, the host and the rank. %% is a percent sign.
std::string with_fields(std::string_view path);
bool has_rank_field(std::string_view path);

// Makes such a path start from the working directory as it is now.
std::string anchored(const std::string& path);

}  // namespace sluice
