#pragma once

#include "loader/elf_file.hpp"
#include "support/files.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace emucov {

/// Maps guest addresses to the modules of the profile: ELF files, and code that the guest generated.
class CodeMap {
public:
    /// A range of addresses whose code comes from one file, or from none.
    struct Mapping {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        const ElfFile* file = nullptr;
        std::uint64_t bias = 0;
        std::uint32_t module = 0;
    };

    /// The code of one module: a file, or else generated instructions that do not overlap, indexed by address.
    struct Source {
        std::shared_ptr<const ElfFile> file;
        std::map<std::uint64_t, std::string> generated;
    };

    void map(std::uint64_t begin, std::uint64_t end, const std::shared_ptr<const ElfFile>& file, std::uint64_t bias);
    void unmap(std::uint64_t begin, std::uint64_t end);
    [[nodiscard]] Mapping mapping_at(std::uint64_t address) const;

    /// The module for an instruction that is in no file. A module holds one instruction for each address, so if a JIT
    /// compiler writes new code over old, the new instructions go into the module of the next generation.
    std::uint32_t generated_module(std::uint64_t address, Bytes instruction);

    /// Every file that has been mapped, and those of them that are overlays.
    [[nodiscard]] const std::vector<std::shared_ptr<const ElfFile>>& files() const { return files_; }
    [[nodiscard]] const std::vector<std::shared_ptr<const ElfFile>>& overlays() const { return overlays_; }

    /// By module number.
    [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

private:
    std::uint32_t module_of(const std::shared_ptr<const ElfFile>& file);

    std::map<std::uint64_t, Mapping> mappings_;
    std::vector<Source> sources_;
    std::vector<std::shared_ptr<const ElfFile>> files_;
    std::vector<std::shared_ptr<const ElfFile>> overlays_;
    std::vector<std::uint32_t> generations_; ///< The modules of generated code, oldest first.
    std::map<std::pair<std::uint64_t, std::string>, std::uint32_t> generated_modules_;
    std::unordered_map<std::uint64_t, std::uint32_t>
        generations_of_byte_; ///< How many generations have used an address.
};

} // namespace emucov
