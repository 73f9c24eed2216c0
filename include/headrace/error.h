#pragma once

#include <stdexcept>

namespace headrace {

/// The base of every error. A message names the file, column or row, and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument or option is wrong, whatever the files hold.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A file's content is damaged, or does not fit what was asked of it.
class DataError : public Error {
 public:
  using Error::Error;
};

/// A cursor is malformed, or belongs to other data or another order.
class CursorError : public Error {
 public:
  using Error::Error;
};

/// The work does not fit the memory or disk that it was given.
class BudgetError : public Error {
 public:
  using Error::Error;
};

/// An object was used when it cannot be: after `close`, or in a forked child.
class StateError : public Error {
 public:
  using Error::Error;
};

/// Storage failed to list, read or write.
class IoError : public Error {
 public:
  using Error::Error;
};

/// A path does not exist, or holds no file to read.
class NotFoundError : public IoError {
 public:
  using IoError::IoError;
};

}  // namespace headrace
