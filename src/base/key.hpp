// Names that ranks compute alike without talking to each other.
#pragma once

#include <cstdint>

namespace sluice {

using Key = std::uint64_t;

// A new key from an old one and a value; the scrambling is SplitMix64's.
constexpr Key mix(Key key, std::uint64_t value) {
  const auto scramble = [](Key bits) {
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return scramble(scramble(key) + value);
}

constexpr Key mix_text(Key key, const char* text) {
  for (; *text != '\0'; ++text) key = mix(key, static_cast<unsigned char>(*text));
  return key;
}

}  // namespace sluice
