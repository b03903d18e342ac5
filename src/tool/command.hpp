// What the commands of `sluice` share: the installation, and the reading of options.
#pragma once

#include <cstdio>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"
#include "settings/settings.hpp"
#include "tool/shell.hpp"

namespace sluice::tool {

// As the script found it.
struct Installation {
  std::string script;
  std::string libexec;
  std::string library;
  std::string preload;  // The user's LD_PRELOAD, which this program runs without.

  [[nodiscard]] std::string mpi_probe() const { return libexec + "/probe/mpi-probe"; }
  [[nodiscard]] std::string site_file() const { return site_file_for(folder_of(library)); }
};

// Thrown to end the command with a message.
struct Refusal {
  std::string reason;
  int status = 1;
};

// The command is empty for a mistake in the options of `sluice` itself.
Refusal usage_error(std::string_view command, const std::string& mistake);

// " Did you mean 'NAME'?", or empty if no name is close.
std::string suggestion(const std::string& word, const Words& names);

// Takes options from the front of the words.
class OptionReader {
 public:
  OptionReader(std::string_view command, Arguments words, Words known)
      : command_(command), rest_(words), known_(std::move(known)) {}

  // The name of the next option, or empty if none is left. Refuses one that is not known.
  std::string next();

  // Of that option: what follows its = sign, or else the next word.
  std::string value();
  [[nodiscard]] bool has_equals_sign() const { return option_.find('=') != std::string::npos; }

  [[nodiscard]] bool met_double_dash() const { return option_ == "--"; }
  [[nodiscard]] Arguments rest() const { return rest_; }

 private:
  std::string take();

  std::string_view command_;
  Arguments rest_;
  Words known_;
  std::string option_;
};

// Flushed, so that a pipe shows progress and the lines stay in order with those of stderr.
void print_line(const auto&... parts) {
  std::puts(text(parts...).c_str());
  std::fflush(stdout);
}

// Each returns the exit status.
int doctor(const Installation& installation, Arguments words);
int probe(const Installation& installation, Arguments words);

}  // namespace sluice::tool
