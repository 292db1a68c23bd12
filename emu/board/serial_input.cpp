#include "emu/board/serial_input.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace emucov {
namespace {

using namespace std::chrono_literals;

/// A guest may poll its UART in a tight loop, which is far quicker than asking the host.
constexpr std::uint64_t cycles_between_polls = 20'000;
/// How long a wait goes on before it checks for signals and `--timeout`.
constexpr std::chrono::nanoseconds wait_slice = 50ms;

} // namespace

SerialInput::SerialInput(const InputOptions& options, Setup setup, Machine& machine, const VirtualClock& clock,
                         Console& console)
    : options_(options), setup_(std::move(setup)), machine_(machine), clock_(clock), console_(console) {
    if (options.terminal && !setup_.repeat) {
        terminal_ = std::make_unique<PseudoTerminal>(*options.terminal);
        descriptor_ = terminal_->descriptor();
        interactive_ = true;
    } else if (options.file) {
        open_file(*options.file);
    } else if (options.dialogue.empty() && !setup_.repeat) {
        descriptor_ = STDIN_FILENO;
    }
    if (terminal_ || !options.dialogue.empty()) {
        console_.set_observer([this](std::string_view text, bool from_uart) { observe(text, from_uart); });
    }
    send_what_is_due();
}

SerialInput::~SerialInput() {
    console_.set_observer({});
    if (own_descriptor_ >= 0) {
        close(own_descriptor_);
    }
}

void SerialInput::open_file(const std::filesystem::path& path) {
    std::error_code missing;
    const std::filesystem::file_status status = std::filesystem::status(path, missing);
    if (setup_.repeat && (path == "-" || !is_regular_file(status))) {
        return;
    }
    descriptor_ = path == "-" ? STDIN_FILENO : own_descriptor_ = open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor_ < 0 || is_directory(status)) {
        fail("--uart-input: cannot read {}: {}", printable(path.string()),
             std::strerror(descriptor_ < 0 ? errno : EISDIR));
    }
    interactive_ = isatty(descriptor_) != 0;
    blocks_ = setup_.deterministic && !interactive_;
}

void SerialInput::observe(std::string_view output, bool from_uart) {
    if (terminal_ && from_uart) {
        terminal_->write(output);
    }
    for (const char character : output) {
        if (step_ == options_.dialogue.size()) {
            return;
        }
        const std::string& expected = options_.dialogue[step_].text;
        recent_output_ += character;
        if (recent_output_.ends_with(expected)) {
            recent_output_.clear();
            ++step_;
            send_what_is_due();
            machine_.pause();
        } else if (recent_output_.size() > 2 * expected.size()) {
            recent_output_.erase(0, expected.size());
        }
    }
}

void SerialInput::send_what_is_due() {
    for (; step_ < options_.dialogue.size() && options_.dialogue[step_].sends; ++step_) {
        queue_.insert(queue_.end(), options_.dialogue[step_].text.begin(), options_.dialogue[step_].text.end());
    }
}

std::optional<std::string> SerialInput::unmet_expectation() const {
    return step_ < options_.dialogue.size() ? std::optional(options_.dialogue[step_].text) : std::nullopt;
}

bool SerialInput::read_source(std::chrono::nanoseconds longest) {
    pollfd source{.fd = descriptor_, .events = POLLIN};
    const timespec timeout{.tv_nsec = std::min(longest, wait_slice).count()};
    if (ppoll(&source, 1, &timeout, nullptr) <= 0) {
        return false;
    }
    std::array<std::uint8_t, 4096> bytes;
    const ssize_t count = read(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        return false;
    }
    if (count > 0) {
        queue_.insert(queue_.end(), bytes.begin(), bytes.begin() + count);
    } else {
        descriptor_ = -1;
    }
    return true;
}

void SerialInput::wait(std::optional<std::chrono::nanoseconds> longest) {
    console_.flush();
    const auto start = std::chrono::steady_clock::now();
    for (auto left = longest.value_or(wait_slice); left > 0ns && !setup_.interrupted() && !read_source(left);) {
        left = longest ? *longest - (std::chrono::steady_clock::now() - start) : wait_slice;
    }
}

bool SerialInput::may_arrive() const {
    return queue_.empty() && is_reading_source();
}

bool SerialInput::available() {
    if (may_arrive() && blocks_) {
        wait(std::nullopt);
    } else if (may_arrive() && clock_.now() >= next_poll_ && !read_source(0ns)) {
        next_poll_ = clock_.now() + cycles_between_polls;
    }
    return !queue_.empty();
}

std::optional<std::uint8_t> SerialInput::take() {
    if (!available()) {
        return std::nullopt;
    }
    const std::uint8_t byte = queue_.front();
    queue_.pop_front();
    ++bytes_taken_;
    return byte;
}

} // namespace emucov
