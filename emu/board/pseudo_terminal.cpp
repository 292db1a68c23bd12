#include "emu/board/pseudo_terminal.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace emucov {
namespace {

constexpr int patience_milliseconds = 1000;
constexpr int pause_milliseconds = 10;

} // namespace

PseudoTerminal::PseudoTerminal(const std::filesystem::path& link)
    : link_(link), master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    const char* device = master_ >= 0 && grantpt(master_) == 0 && unlockpt(master_) == 0 ? ptsname(master_) : nullptr;
    slave_ = device != nullptr ? open(device, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    termios settings{};
    const bool opened = slave_ >= 0 && tcgetattr(slave_, &settings) == 0;
    cfmakeraw(&settings);
    if (!opened || tcsetattr(slave_, TCSANOW, &settings) != 0 || symlink(device, link.c_str()) != 0) {
        const std::string cause = std::strerror(errno);
        close(slave_);
        close(master_);
        fail("--uart-pty: cannot make a pseudo-terminal at {}: {}", printable(link.string()), cause);
    }
}

PseudoTerminal::~PseudoTerminal() {
    // Closing the master discards what the other program has not read yet.
    static_cast<void>(overrun_ || drain());
    unlink(link_.c_str());
    close(slave_);
    close(master_);
}

bool PseudoTerminal::drain() const {
    for (int waited = 0; waited < patience_milliseconds; waited += pause_milliseconds) {
        // The kernel moves written bytes to the slave's queue a moment later.
        poll(nullptr, 0, pause_milliseconds);
        int unread = 0;
        if (ioctl(slave_, FIONREAD, &unread) != 0 || unread == 0) {
            return true;
        }
    }
    return false;
}

void PseudoTerminal::write(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = ::write(master_, text.data(), text.size());
        if (written > 0) {
            text.remove_prefix(written);
            overrun_ = false;
        } else if (overrun_ || errno != EAGAIN || !drain()) {
            overrun_ = true;
            return;
        }
    }
}

} // namespace emucov
