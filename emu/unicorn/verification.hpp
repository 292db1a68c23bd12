#pragma once

namespace emucov {

/// Throws an Error unless the libunicorn.so that this process has loaded is the very build that emucov was verified
/// against.
void verify_unicorn_library();

} // namespace emucov
