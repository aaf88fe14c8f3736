// Source positions, and the errors that name them.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <stdexcept>
#include <string>

namespace weir {

/// A line of the caller's source. As a default argument, Site::here() is the line of the call.
struct Site {
  const char* file = nullptr;
  int line = 0;

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

/// Writes "model.cc:31".
std::ostream& operator<<(std::ostream& out, Site site);

/// The base of everything that weir throws. what() starts with the site, where there is one.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Site site = {});

  /// The line that it is about. Its file is null if there is none.
  Site site() const { return site_; }

 private:
  Site site_;
};

/// Shapes, axes or structures that do not fit together.
struct ShapeError : Error {
  using Error::Error;
};

/// An element type that the operation does not take.
struct TypeError : Error {
  using Error::Error;
};

/// An index out of range.
struct IndexError : Error {
  using Error::Error;
};

/// Any other unusable argument, such as an array that was moved from.
struct ValueError : Error {
  using Error::Error;
};

/// Arrays of different devices in one call, or a device that does not exist.
struct DeviceError : Error {
  using Error::Error;
};

/// A transfer or a wait under ForbidTransfers.
struct TransferError : Error {
  using Error::Error;
};

/// A traced array was read, or used after its trace had ended.
struct TraceError : Error {
  using Error::Error;
};

/// A file that cannot be read or written.
struct FileError : Error {
  using Error::Error;
};

/// A check() that failed, or a while_loop that reached its bound.
struct CheckError : Error {
  using Error::Error;
};

/// A call that was stopped through CancelWhen.
struct Cancelled : Error {
  using Error::Error;
};

/// A fault in weir itself.
struct InternalError : Error {
  using Error::Error;
};

/// A call that does not fit. Nothing has run, and its arguments are as they were.
class OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& message, std::size_t needed_bytes, Site site = {})
      : Error(message, site), needed_bytes_(needed_bytes) {}

  /// The least device budget under which the call would run, counting what is already held.
  std::size_t needed_bytes() const { return needed_bytes_; }

 private:
  std::size_t needed_bytes_;
};

}  // namespace weir
