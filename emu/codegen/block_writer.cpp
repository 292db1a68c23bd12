#include "emu/codegen/block_writer.hpp"

#include "emu/codegen/frame.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace emucov::codegen {

using namespace x86;

BlockWriter::BlockWriter(tcg::Context& context, const Guest& guest, const Counters& counters, const Routines& routines,
                         const Program& program, Accesses& accesses, Routes& routes)
    : context_(context), guest_(guest), counters_(counters), routines_(routines), program_(program),
      accesses_(accesses), routes_(routes) {}

int BlockWriter::write(const BlockPlan& plan, Checks checks, tcg::Translation& translation, std::uintptr_t name) {
    plan_ = plan;
    checks_ = checks;
    code_ = Assembler(translation.code);
    accesses_.drop_from(translation.code);
    values_.start_block();
    counters_are_stored_ = false;
    skipped_ = 0;
    known_in_range_.assign(program_.size(), false);
    labels_.assign(context_.labels, nullptr);
    jumps_.clear();
    links_.clear();
    detours_.clear();

    start_block();
    std::size_t instructions = 0;
    const auto end_instruction = [&] {
        if (instructions++ > 0) {
            context_.instruction_ends[instructions - 2] = code_.here() - translation.code;
        }
    };
    for (Value value = next_node(0); value < program_.size() && has_room(); value = next_node(value)) {
        program_[value].operation == Operation::StartInstruction ? end_instruction() : write_node(value);
    }
    end_instruction();
    if (!has_room() || !write_detours(translation, name)) {
        return buffer_is_full;
    }
    for (const auto [jump, label] : jumps_) {
        // A label is missing only after an instruction that was abandoned.
        if (labels_[label] != nullptr) {
            Assembler::aim(jump, labels_[label]);
        }
    }
    const std::ptrdiff_t size = code_.here() - translation.code;
    return size >= std::numeric_limits<std::uint16_t>::max() || values_.overflowed() ? block_is_too_long : size;
}

Value BlockWriter::next_node(Value value) const {
    do {
        ++value;
    } while (value < program_.size() && (!has_code(program_[value].operation) || value == skipped_));
    return value;
}

void BlockWriter::start_block() {
    jumps_if_changed_.clear();
    jump_if_not_allowed_ = nullptr;
    if (plan_.count == nullptr) {
        return;
    }
    if (plan_.always_enter) {
        code_.point(Rax, plan_.block);
        code_.call(routines_.enter);
        return;
    }
    if (plan_.may_change) {
        compare_guest_code();
    }
    code_.compute_immediate(Arithmetic::Subtract, 8, frame::allowance, plan_.instructions);
    jump_if_not_allowed_ = code_.jump_if(Condition::Less);
    count(plan_.count, plan_.traffic);
    body_ = code_.here();
}

void BlockWriter::compare_guest_code() {
    const unsigned size = std::bit_floor(std::min<std::uint64_t>(plan_.end - plan_.begin, 8));
    code_.move(Rdx, plan_.begin);
    for (std::uint64_t next = plan_.begin; next < plan_.end && has_room(); next += size) {
        const std::uint64_t address = std::min(next, plan_.end - size);
        std::uint64_t bytes = 0;
        std::memcpy(&bytes, guest_.memory + address, size);
        code_.move(Rax, bytes);
        code_.extend(Rcx, size, false, {frame::guest_memory, static_cast<std::int64_t>(address - plan_.begin), Rdx});
        code_.compute(Arithmetic::Compare, 8, Rax, Rcx);
        jumps_if_changed_.push_back(code_.jump_if(Condition::NotEqual));
    }
}

void BlockWriter::write_node(Value value) {
    const Node& node = program_[value];
    values_.start_node(value);
    if (needs_counters(node.operation)) {
        load_counters();
    }
    switch (node.operation) {
    case Operation::GuestLoad:
    case Operation::GuestStore:
        access_guest(node);
        break;
    case Operation::Call:
        call(node);
        break;
    case Operation::Count:
        count(reinterpret_cast<const void*>(node.constant), reinterpret_cast<const void*>(node.detail));
        break;
    case Operation::Label:
        labels_[node.constant] = code_.here();
        break;
    case Operation::Jump:
        jumps_.push_back({code_.jump(), node.constant});
        break;
    case Operation::JumpIf:
        jump_if(value);
        break;
    case Operation::GoTo:
        go_to(node.constant);
        break;
    case Operation::GoToPc:
        follow();
        break;
    case Operation::GoToMainLoop:
        store_counters();
        code_.jump(routines_.leave_without_link);
        counters_are_stored_ = false;
        break;
    default:
        arithmetic_.write(node);
    }
    values_.finish_node();
}

void BlockWriter::access_guest(const Node& node) {
    const Value address = node.inputs[0];
    AccessSite& site = accesses_.add();
    site.block = plan_.block;
    site.stores = node.operation == Operation::GuestStore;
    site.counters_are_stored = counters_are_stored_;
    site.displacement = static_cast<std::int16_t>(node.constant);
    site.access.bits = node.detail;
    site.base = values_.input(address, Rdx);
    site.data = site.stores ? values_.input(node.inputs[1], Rcx) : values_.result();

    const auto detour_if = [&](Condition condition) { detours_.push_back({code_.jump_if(condition), &site}); };
    if (const unsigned mask = site.access.alignment_mask(); mask != 0) {
        code_.test_byte(site.base, mask);
        detour_if(Condition::NotEqual);
    }
    if (site.stores ? checks_.stores : checks_.loads) {
        code_.point(Rax, &site);
        check_bases(code_, site.base, offsetof(AccessSite, latest), routines_.access_by[site.base]);
    } else if (program_[address].bits >= std::bit_width(guest_.memory_size) && !known_in_range_[address]) {
        // A wild pointer must not reach the host's own memory. A tagged one gets past this by the detour, but the host
        // faults on any later access by it.
        code_.compute(Arithmetic::Compare, 8, site.base, {Rsp, frame::guest_memory_size});
        detour_if(Condition::NotBelow);
        known_in_range_[address] = true;
    }

    if (guest_.observer != nullptr) {
        code_.emit(load_address, 8, Rax, {site.base, site.displacement});
    }
    site.instruction = code_.here();
    const Operand place(frame::guest_memory, site.displacement, site.base);
    site.stores ? code_.store_register(node.size, place, site.data)
                : code_.extend(site.data, node.size, node.is_signed, place);
    if (guest_.observer != nullptr) {
        code_.move(Rdx, std::uint64_t{node.size});
        code_.call(routines_.observe[site.stores ? 1 : 0]);
    }
    site.length = code_.here() - site.instruction;
}

void BlockWriter::call(const Node& node) {
    const bool keeps_counters = node.detail != 0 && !counters_are_stored_;
    keeps_counters ? move_traffic(code_, store_vector, counters_) : store_counters();
    values_.prepare_call();
    code_.call(reinterpret_cast<const void*>(node.constant));
    if (keeps_counters) {
        move_traffic(code_, load_vector, counters_);
    }
    if (node.last_use != 0) {
        code_.move(values_.result(), Rax);
    }
}

void BlockWriter::count(const void* counter, const void* traffic) {
    code_.increment(code_.at(counter, Rax));
    if (traffic != nullptr) {
        Operand place = code_.at(traffic, Rax);
        for (const unsigned name : frame::traffic) {
            code_.emit(add_vector, 4, name, place);
            place.displacement += 16;
        }
    }
}

/// Most blocks end by choosing between two exits. The exit that counts nothing needs no jump of its own.
void BlockWriter::jump_if(Value value) {
    const Node& node = program_[value];
    arithmetic_.compare(node);
    const auto is_bare_link = [this](Value exit) {
        return exit < program_.size() && program_[exit].operation == Operation::GoTo &&
               can_link(program_[exit].constant) && !is_taken(program_[exit].constant);
    };
    const Value next = next_node(value);
    const Value label = next_node(next);
    const bool skips_one_exit = label < program_.size() && program_[next].operation == Operation::GoTo &&
                                program_[label].operation == Operation::Label &&
                                program_[label].constant == node.constant;
    if (skips_one_exit && is_bare_link(next)) {
        links_.push_back({code_.jump_if(opposite(node.condition)), program_[next].constant});
        skipped_ = next;
    } else if (skips_one_exit && program_[label].detail == 1 && is_bare_link(next_node(label))) {
        skipped_ = next_node(label);
        links_.push_back({code_.jump_if(node.condition), program_[skipped_].constant});
    } else {
        jumps_.push_back({code_.jump_if(node.condition), node.constant});
    }
}

bool BlockWriter::can_link(std::uint64_t target) const {
    return links_.size() < std::extent_v<decltype(tcg::Translation::jump_places)> &&
           !(target == plan_.end ? plan_.follow_to_end : plan_.follow_elsewhere);
}

void BlockWriter::go_to(std::uint64_t target) {
    if (!can_link(target)) {
        store_pc(target);
        follow();
        return;
    }
    if (is_taken(target)) {
        code_.increment(code_.at(plan_.taken, Rax));
    }
    links_.push_back({code_.jump(), target});
}

/// The host foresees where a `ret` leads by its own record of calls. So a guest's call makes one, whose return address
/// is thrown away at once, and the guest's return is a `ret` to the same place.
void BlockWriter::follow() {
    Exit& exit = routes_.add_exit(plan_.block);
    code_.point(Rbx, &exit);
    if (plan_.returns) {
        code_.jump(plan_.follower);
        return;
    }
    code_.call(plan_.follower);
    if (plan_.calls) {
        std::uint8_t* over_landing = code_.call_ahead();
        exit.landing = code_.here();
        code_.jump_to(Rax);
        Assembler::aim(over_landing, code_.here());
        code_.pop(Rcx);
    }
    code_.jump_to(Rax);
}

bool BlockWriter::write_detours(tcg::Translation& translation, std::uintptr_t name) {
    if (jump_if_not_allowed_ != nullptr) {
        Assembler::aim(jump_if_not_allowed_, code_.here());
        code_.compute_immediate(Arithmetic::Add, 8, frame::allowance, plan_.instructions);
        for (std::uint8_t* jump : jumps_if_changed_) {
            Assembler::aim(jump, code_.here());
        }
        code_.point(Rax, plan_.block);
        code_.call(routines_.enter);
        code_.jump(body_);
    }
    // Until a jump is linked, it leaves the edge to be recorded when the next block is entered.
    for (std::size_t index = 0; index < links_.size(); ++index) {
        const auto [jump, target] = links_[index];
        translation.jump_places[index] = jump - translation.code;
        translation.unlinked_targets[index] = code_.here() - translation.code;
        if (is_taken(target)) {
            code_.decrement(code_.at(plan_.taken, Rax));
        }
        store_pc(target);
        counters_are_stored_ = false;
        store_counters();
        code_.point(Rax, reinterpret_cast<const void*>(name + index));
        code_.jump(routines_.leave);
    }
    for (const auto [jump, site] : detours_) {
        if (!has_room()) {
            return false;
        }
        Assembler::aim(jump, code_.here());
        code_.point(Rax, site);
        code_.jump(routines_.access);
    }
    return has_room();
}

void BlockWriter::store_pc(std::uint64_t target) {
    code_.move(Rax, target);
    code_.store_register(guest_.word_size, {frame::cpu, guest_.pc_offset}, Rax);
}

void BlockWriter::store_counters() {
    if (plan_.count != nullptr && !std::exchange(counters_are_stored_, true)) {
        code_.point(Rax, plan_.block);
        code_.call(routines_.store_counters);
    }
}

void BlockWriter::load_counters() {
    if (std::exchange(counters_are_stored_, false)) {
        code_.call(routines_.load_counters);
    }
}

} // namespace emucov::codegen
