#pragma once

#include "support/files.hpp"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

struct CpuModel;
struct Target;

// All addresses in this folder are link-time virtual addresses, and those of code are even: no Thumb bit.

/// A loadable segment.
struct Segment {
    std::uint64_t address = 0;
    std::uint64_t load_address = 0; ///< The physical address: where firmware keeps it in flash.
    std::uint64_t file_offset = 0;
    std::uint64_t file_size = 0;
    std::uint64_t memory_size = 0;
    std::uint64_t alignment = 0;
    bool readable = false;
    bool writable = false;
    bool executable = false;
};

struct Section {
    std::string name;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint64_t file_offset = 0;
    bool allocated = false;
    bool writable = false;
    bool executable = false;
    bool has_bytes = false;
    std::uint64_t alignment = 0;
};

struct Symbol {
    enum class Kind : std::uint8_t { Function, Object, Label };

    std::string_view name; ///< Mangled. It lives as long as the ElfFile.
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    Kind kind = Kind::Label;
    bool thumb = false;
    bool weak = false;
    bool local = false;
    bool in_code = false; ///< It belongs to an executable section.
};

/// Bytes that are instructions, all of one instruction set.
struct CodeRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool thumb = false;
    /// No mapping symbol covers it, as after `ld -x`, so it may hold literal pools and jump tables too.
    bool unmarked = false;
};

/// An executable or shared library for a supported architecture, checked and immutable. Opening it reads no DWARF,
/// and the symbol tables are read when first asked for.
class ElfFile {
public:
    /// Throws an Error (NotFound or NotLoadable) with one line that names the cause.
    static std::shared_ptr<const ElfFile> open(const std::filesystem::path& path);

    /// The same for bytes that are in no file, such as an object file after link_object. `path` only names them.
    static std::shared_ptr<const ElfFile> from_image(const std::filesystem::path& path,
                                                     std::vector<std::uint8_t> image);

    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile();

    [[nodiscard]] const std::filesystem::path& path() const; ///< Absolute.
    [[nodiscard]] const std::string& hash() const;           ///< The content_hash of the whole file.
    [[nodiscard]] Bytes bytes() const;
    [[nodiscard]] bool is_image() const; ///< Whether it came from `from_image`.
    /// Whether it is a shared library under /usr or /lib.
    [[nodiscard]] bool is_installed_library() const;

    /// Copies the file into memory, so that overwriting it cannot affect this object. Debug information and installed
    /// libraries are not copied, and nor is a file whose other parts are larger than 64 MiB.
    void detach_from_disk() const;
    /// Whether the file at `path` has been written or replaced since it was opened.
    [[nodiscard]] bool changed_on_disk() const;

    /// Overlays are code sections that are linked for the same addresses, and take turns in memory. This object has
    /// none of their code. Each has a view of the file in which it is the only code, with a hash of its own.
    [[nodiscard]] const std::vector<std::shared_ptr<const ElfFile>>& overlays() const;
    /// Null unless this is such a view.
    [[nodiscard]] const Section* overlay_section() const;

    [[nodiscard]] const Target& target() const;
    /// The CPU that it was built for, as far as its build attributes say.
    [[nodiscard]] const CpuModel& default_cpu() const;
    [[nodiscard]] std::uint16_t machine() const; ///< e_machine.
    [[nodiscard]] std::uint32_t flags() const;   ///< e_flags.
    [[nodiscard]] std::uint64_t entry() const;   ///< As in the header, with its Thumb bit.
    [[nodiscard]] bool position_independent() const;
    [[nodiscard]] const std::optional<std::string>& interpreter() const;
    /// Whether it was linked for Linux, as opposed to bare metal.
    [[nodiscard]] bool is_for_linux() const;
    /// Whether it asks for an executable stack.
    [[nodiscard]] bool executable_stack() const;
    /// Whether it lacks a full symbol table.
    [[nodiscard]] bool stripped() const;
    /// Whether it is the debug file of a program: it has the symbols and addresses, but none of the code's bytes.
    [[nodiscard]] bool debug_only() const;
    [[nodiscard]] std::uint64_t program_header_offset() const;
    [[nodiscard]] std::uint64_t program_header_count() const;

    [[nodiscard]] const std::vector<Segment>& segments() const;
    [[nodiscard]] const std::vector<Section>& sections() const;
    [[nodiscard]] const Section* find_section(std::string_view name) const;
    /// Empty if there is no such section.
    [[nodiscard]] Bytes section_bytes(std::string_view name) const;
    /// The file's bytes from this address to the end of its segment; empty if it has none there.
    [[nodiscard]] Bytes bytes_at(std::uint64_t address) const;

    /// Every defined, named symbol except mapping symbols, by address.
    [[nodiscard]] const std::vector<Symbol>& symbols() const;
    [[nodiscard]] const Symbol* find_symbol(std::string_view name) const;
    /// One symbol per function, by address, with sizes filled in and no overlaps. Of aliases, the best-known name.
    /// Each PLT section is one function. In a stripped file, those known from the unwind table are named by address.
    [[nodiscard]] const std::vector<Symbol>& functions() const;
    [[nodiscard]] const Symbol* function_at(std::uint64_t address) const;
    /// Whether a function starts here. The start of a split-off part such as `name.cold` does not count,
    /// nor does a stub.
    [[nodiscard]] bool is_function_entry(std::uint64_t address) const;
    /// Whether the address is in a PLT stub or a linker veneer.
    [[nodiscard]] bool is_stub(std::uint64_t address) const;
    /// The code, by address, without padding between functions or what mapping symbols mark as data. In a stripped
    /// ARM file, where A32, Thumb and data cannot be told apart, only the exported functions.
    [[nodiscard]] std::vector<CodeRange> code_ranges() const;

private:
    struct Contents;
    static std::shared_ptr<const ElfFile> open_view(const std::filesystem::path& path,
                                                    std::optional<std::size_t> overlay);
    explicit ElfFile(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

/// Whether a regular file starts like an ELF file of any kind.
bool is_elf_file(const std::filesystem::path& path);

} // namespace emucov
