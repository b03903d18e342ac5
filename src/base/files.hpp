// Whole files. Each function that fails leaves the reason in errno.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"

namespace sluice {

std::optional<std::string> read_file(const std::string& path, Count most_bytes = 64 * kMiB);

// Without . and ..
std::vector<std::string> names_in(const std::string& folder);

bool write_all(int descriptor, std::string_view bytes);

// Fails if anything has that name.
bool create_file(const std::string& path);

// A reader sees the old content or the new, never a part. A device stays what it is. A link is
// replaced and never followed, since anybody may have put it in a shared folder.
bool replace_file(const std::string& path, std::string_view content);

// From the working directory as it is now.
std::string absolute_path(const std::string& path);

// With no link, . or .. in it. Unchanged if it does not exist.
std::string real_path(const std::string& path);

// The program or library that holds this address, by its real path.
std::string file_holding(const void* address);

inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace sluice
