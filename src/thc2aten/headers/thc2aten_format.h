// A message from a printf format that is not written where the check is. TORCH_CHECK reads no formats.
#ifndef THC2ATEN_FORMAT_H
#define THC2ATEN_FORMAT_H

#include <cstdio>
#include <string>

namespace thc2aten {

template <typename... Value>
std::string format(const char* text, Value... values) {
  char message[2048];
  // The spare value is never read. Without any, -Werror=format-security refuses the call.
  std::snprintf(message, sizeof message, text, values..., 0);
  return message;
}

}  // namespace thc2aten

#endif
