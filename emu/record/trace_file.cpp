#include "emu/record/trace_file.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/folders.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace emucov {
namespace {

constexpr std::size_t bytes_held_back = 1U << 20;

std::string json_string(const std::string& text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string name_of(TraceTrack track) {
    return track.stack == 0 ? std::to_string(track.thread) : fmt::format("{}.{}", track.thread, track.stack);
}

} // namespace

TraceFile::TraceFile(std::filesystem::path path, bool beside)
    : named_(std::move(path)), path_(named_), json_(named_.extension() == ".json") {
    if (std::error_code ignored; is_fifo(symlink_status(named_, ignored))) {
        fail(
            "cannot write a trace to the named pipe {}, whose reader would see it end early; use /dev/stdout or a file",
            printable(named_.string()));
    }
    if (beside) {
        start_beside();
    } else {
        start();
    }
    if (failure_) {
        fail("{}", *failure_);
    }
}

void TraceFile::start_beside() {
    static unsigned files_started = 0;
    path_.replace_filename(
        fmt::format("{}.{}-{}{}", named_.stem().string(), getpid(), ++files_started, named_.extension().string()));
    start();
}

void TraceFile::start() {
    written_ = 0;
    is_own_file_ = replaceable_file(path_).has_value();
    track_numbers_.clear();
    pending_ = json_ ? R"({"traceEvents":[)"
                       "\n"
                       R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"a microsecond is an instruction"}})"
                     : "# instructions\tthread\tevent\tfunction\taddress\tsource\tmnemonic\ttarget\toutcome\n";
    write_out();
}

TracePlace TraceFile::quoted(TracePlace place) const {
    for (std::string* text : {&place.function, &place.source}) {
        *text = json_ ? json_string(*text) : printable(text->empty() ? "-" : *text);
    }
    return place;
}

void TraceFile::begin_event(std::uint64_t clock, TraceTrack track) {
    const auto out = std::back_inserter(pending_);
    if (!json_) {
        fmt::format_to(out, "{}\t{}\t", clock, name_of(track));
        return;
    }
    const auto [entry, is_new] = track_numbers_.try_emplace(track, track_numbers_.size() + 1);
    if (is_new) {
        fmt::format_to(out,
                       ",\n"
                       R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"thread {}"}}}})",
                       entry->second, name_of(track));
    }
    fmt::format_to(out,
                   ",\n"
                   R"({{"ts":{},"pid":1,"tid":{},)",
                   clock, entry->second);
}

void TraceFile::end_event() {
    pending_ += json_ ? '}' : '\n';
    if (pending_.size() >= bytes_held_back) {
        write_out();
    }
}

void TraceFile::enter(std::uint64_t clock, TraceTrack track, const TracePlace& place) {
    begin_event(clock, track);
    const auto out = std::back_inserter(pending_);
    if (json_) {
        fmt::format_to(out, R"("ph":"B","name":{},"args":{{"address":"{:#x}","source":{}}})", place.function,
                       place.address, place.source);
    } else {
        fmt::format_to(out, "enter\t{}\t{:#x}\t{}", place.function, place.address, place.source);
    }
    end_event();
}

void TraceFile::exit(std::uint64_t clock, TraceTrack track, const TracePlace& place) {
    begin_event(clock, track);
    pending_ += json_ ? R"("ph":"E","name":)" : "exit\t";
    pending_ += place.function;
    end_event();
}

void TraceFile::jump(std::uint64_t clock, TraceTrack track, const TracePlace& place,
                     std::optional<std::uint64_t> target, bool taken) {
    begin_event(clock, track);
    const auto out = std::back_inserter(pending_);
    const std::string destination = target ? fmt::format("{:#x}", *target) : "-";
    const std::string_view outcome = taken ? "taken" : "not-taken";
    if (json_) {
        fmt::format_to(out, R"("ph":"i","s":"t","name":"{} {}","args":{{"address":"{:#x}","target":"{}","source":{}}})",
                       place.mnemonic, outcome, place.address, destination, place.source);
    } else {
        fmt::format_to(out, "jump\t{}\t{:#x}\t{}\t{}\t{}\t{}", place.function, place.address, place.source,
                       place.mnemonic, destination, outcome);
    }
    end_event();
}

void TraceFile::finish() {
    write_out();
    const std::uint64_t events = written_;
    pending_ = json_ ? "\n]}\n" : "# end\n";
    write_out();
    written_ = events;
}

/// The file is open only while it is written, because descriptors belong to the guest.
void TraceFile::write_out() {
    const std::string text = std::exchange(pending_, {});
    if (failure_) {
        return;
    }
    if (written_ + text.size() > largest) {
        failure_ = fmt::format("the trace is past the limit of {} GiB; narrow it with --trace-function", largest >> 30);
        return;
    }
    const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    // Truncating removes an older trace, or the end marker of this one.
    const bool whole = descriptor >= 0 && (!is_own_file_ || ftruncate(descriptor, static_cast<off_t>(written_)) == 0) &&
                       write_all(descriptor, text);
    const int error = errno;
    if ((descriptor >= 0 && close(descriptor) != 0) || !whole) {
        failure_ = fmt::format("cannot write {}: {}", printable(path_.string()), std::strerror(whole ? errno : error));
    }
    written_ += text.size();
}

} // namespace emucov
