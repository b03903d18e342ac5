// The compiled half of the commands of `sluice` that need no MPI.
//
//   sluice-tool settings LIBDIR           prints each value that is given, and where it came from
//   sluice-tool save FILE NAME=VALUE...   writes them to the settings file; "" is the user's
//   sluice-tool where|watch ...           see tool/where.hpp
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"
#include "log/say.hpp"
#include "settings/file.hpp"
#include "settings/settings.hpp"
#include "tool/where.hpp"

namespace sluice::tool {
namespace {

using Arguments = std::span<const std::string>;

int fail(const std::string& reason) {
  print_to(STDERR_FILENO, reason);
  return EXIT_FAILURE;
}

int list_settings(const std::string& library_folder) {
  const std::string site_file = site_file_for(library_folder);
  const Configuration read = read_configuration(environ, site_file);
  std::printf("site\t%s\nuser\t%s\n", site_file.c_str(), user_file_in(environ).c_str());
  for (const auto& [name, given] : read.given) {
    std::printf("%s\t%s\t%s\n", name.c_str(), given.origin.c_str(), given.spelling.c_str());
  }
  print_to(STDERR_FILENO, read.warnings);
  return read.errors.empty() ? EXIT_SUCCESS : fail(read.errors);
}

int save_settings(std::string path, Arguments words) {
  if (path.empty()) path = user_file_in(environ);
  if (path.empty()) return fail("there is no settings file to write. Name one: --save=FILE");
  const auto cannot = [&path](const char* verb) {
    return fail(text("cannot ", verb, " ", path, ": ", std::strerror(errno), "."));
  };
  const auto content = read_file(path, kMiB);
  if (!content && errno != ENOENT) return cannot("read");
  if (content && content->find('\0') != std::string::npos) {
    return fail(text("cannot add to ", path, ", which is UTF-16 or is not text."));
  }
  std::vector<Assignment> assignments;
  for (const std::string& word : words) {
    assignments.push_back({word.substr(0, word.find('=')), word.substr(word.find('=') + 1)});
  }
  if (path.find('/') != std::string::npos) mkdir(folder_of(path).c_str(), 0777);
  if (!replace_file(path, with_assignments(content.value_or(""), assignments))) {
    return cannot("write");
  }
  std::printf("Saved in %s\n", path.c_str());
  return EXIT_SUCCESS;
}

int run(Arguments words) {
  const auto is = [&](const char* command, std::size_t least_words) {
    return words.size() >= least_words && words[0] == command;
  };
  if (is("settings", 2)) return list_settings(words[1]);
  if (is("save", 3)) return save_settings(words[1], words.subspan(2));
  if (is("where", 1) || is("watch", 1)) return look_at_ranks(words);
  return fail("sluice-tool is run by the commands of `sluice`.");
}

}  // namespace
}  // namespace sluice::tool

int main(int argc, char** argv) {
  return sluice::tool::run(std::vector<std::string>(argv + 1, argv + argc));
}
