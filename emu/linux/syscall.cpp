#include "emu/linux/syscall.hpp"

#include "emu/linux/proc_files.hpp"
#include "emu/linux/process.hpp"

#include <algorithm>
#include <climits>

namespace emucov::kernel {
namespace {

/// It lies in the kernel's half of the host's address space.
void* bad_address() {
    return reinterpret_cast<void*>(~std::uintptr_t{0xfff});
}

} // namespace

Syscall::Syscall(Process& owner, Thread& caller, std::uint64_t call_number, const Arguments& arguments)
    : process(owner), thread(caller), memory(owner.machine().memory()), word_size(owner.machine().target().word_size),
      number(call_number), time_field_size(word_size), arguments_(arguments) {}

std::int64_t Syscall::wide(unsigned index) const {
    if (word_size == sizeof(std::uint64_t)) {
        return arguments_[index];
    }
    const unsigned low = process.abi().aligns_register_pairs ? index + index % 2 : index;
    return arguments_[low] | (arguments_[low + 1] << 32);
}

int Syscall::descriptor(unsigned index) const {
    return process.descriptors.visible(integer(index));
}

std::int64_t Syscall::sign_extended(std::uint64_t word) const {
    return word_size == sizeof(std::uint64_t) ? static_cast<std::int64_t>(word) : static_cast<std::int32_t>(word);
}

Result Syscall::as(Result (*perform)(Syscall&), const Arguments& arguments) {
    const Arguments original = std::exchange(arguments_, arguments);
    const Result result = perform(*this);
    arguments_ = original;
    return result;
}

const void* Syscall::input(unsigned index, std::uint64_t size) const {
    if (arguments_[index] == 0) {
        return nullptr;
    }
    const void* bytes = size == 0 ? memory.host(0) : memory.readable(arguments_[index], size);
    return bytes != nullptr ? bytes : bad_address();
}

void* Syscall::output(unsigned index, std::uint64_t size) const {
    if (arguments_[index] == 0) {
        return nullptr;
    }
    void* bytes = size == 0 ? memory.host(0) : memory.writable(arguments_[index], size);
    return bytes != nullptr ? bytes : bad_address();
}

std::optional<std::string> Syscall::string(unsigned index) const {
    return memory.read_string(arguments_[index], PATH_MAX);
}

const char* Syscall::text(unsigned index) const {
    const std::optional<std::string> checked_text = string(index);
    if (!checked_text) {
        return arguments_[index] == 0 ? nullptr : static_cast<const char*>(bad_address());
    }
    return reinterpret_cast<const char*>(memory.host(arguments_[index]));
}

const char* Syscall::existing_path(unsigned index, bool follow_links) {
    const std::optional<std::string> path = string(index);
    if (!path) {
        return text(index);
    }
    redirected_path_ =
        process.host_path(index == 0 ? *path : anchor_task_path(descriptor(index - 1), *path), follow_links);
    return redirected_path_.c_str();
}

bool Syscall::read_fields_into(std::uint64_t address, std::span<std::uint64_t> fields, unsigned size) const {
    size = size != 0 ? size : word_size;
    const std::uint8_t* bytes = memory.readable(address, fields.size() * size);
    if (bytes == nullptr) {
        return false;
    }
    for (std::uint64_t& field : fields) {
        std::memcpy(&field, bytes, size);
        bytes += size;
    }
    return true;
}

Result Syscall::write_fields(std::uint64_t address, std::initializer_list<std::uint64_t> fields, unsigned size) const {
    size = size != 0 ? size : word_size;
    std::uint8_t* bytes = memory.writable(address, fields.size() * size);
    if (bytes == nullptr) {
        return -EFAULT;
    }
    for (const std::uint64_t field : fields) {
        std::memcpy(bytes, &field, size);
        bytes += size;
    }
    return 0;
}

Result Syscall::read_time(std::uint64_t address, TimeUnit unit) const {
    const auto fields = read_fields<2>(address, time_field_size);
    if (!fields) {
        return -EFAULT;
    }
    const std::int64_t seconds = time_field_size == word_size ? sign_extended((*fields)[0]) : (*fields)[0];
    // In a 32-bit guest's time64 structure the upper half of this field is padding.
    const std::int64_t fraction = sign_extended((*fields)[1]);
    const auto scale = static_cast<Nanoseconds>(unit);
    if (seconds < 0 || fraction < 0 || fraction >= second / scale) {
        return -EINVAL;
    }
    return seconds >= longest_span / second ? longest_span : seconds * second + fraction * scale;
}

Result Syscall::write_time(std::uint64_t address, Nanoseconds time, TimeUnit unit) const {
    const std::uint64_t seconds = time / second;
    const std::uint64_t fraction = time % second / static_cast<Nanoseconds>(unit);
    return write_fields(address, {seconds, fraction}, time_field_size);
}

void Syscall::expire_after(Nanoseconds span) {
    if (!deadline) {
        deadline = std::min(process.clock.now(), longest_span) + std::min(span, longest_span);
    }
}

Result Syscall::expire_after_time_at(std::uint64_t address, TimeUnit unit) {
    if (address == 0 || deadline) {
        return 0;
    }
    const Result span = read_time(address, unit);
    if (span < 0) {
        return span;
    }
    expire_after(span);
    return 0;
}

Result Syscall::expire_at_time_at(std::uint64_t address, bool is_realtime) {
    if (address == 0 || deadline) {
        return 0;
    }
    const Result time = read_time(address);
    if (time < 0) {
        return time;
    }
    deadline = time - (is_realtime ? process.clock.realtime_offset() : 0);
    return 0;
}

bool Syscall::expired() const {
    return deadline && *deadline <= process.clock.now();
}

Nanoseconds Syscall::time_left() const {
    return std::max<Nanoseconds>(deadline.value_or(0) - process.clock.now(), 0);
}

Result Syscall::block(Wait awaited) {
    wait = std::move(awaited);
    return blocked;
}

Result Syscall::block_on(int descriptor, short events) {
    return block({.descriptors = {{descriptor, events, 0}}});
}

} // namespace emucov::kernel
