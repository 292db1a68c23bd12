#include "tests/formats/samples.hpp"

namespace emucov::test {

const std::string kernel_source = R"(        .text
        .global _start
        .type _start, %function
_start: mov x19, #ROUNDS
1:      mov x0, sp
        bl copy
        subs x19, x19, #1
        b.ne 1b
        mov x0, #0
        mov x8, #93
        svc #0
        .size _start, . - _start

        .type copy, %function
copy:   ldr w1, [x0]
        ldp x2, x3, [x0]
        fadd d0, d0, d1
        strb w1, [x0, #-1]
        ret
        .size copy, . - copy

        .type unused, %function
unused: mul x0, x0, x0
        ret
        .size unused, . - unused
)";

Guest kernel(int rounds) {
    return build_guest(aarch64(), {{"kernel.S", kernel_source}},
                       {"-nostdlib", "-static", "-DROUNDS=" + std::to_string(rounds)});
}

const std::string sample_source = R"(void copy(int* a, const int* b) {
	*a = *b; /* assignment */
}

int sign(int x) {
    if (x < 0) /* decision */
        return -1; /* negative */
    return 1;
}

int never(int x) {
    x += 2;
    return x;
}

int dropped(void) { return 5; }

int (*volatile keep)(int) = never;

int main(int argc, char** argv) {
    int a = 0, b = keep != 0;
    for (int i = 0; i < 1000; ++i)
        copy(&a, &b);
    sign(1 - argc);
    return a - 1;
}
)";

Guest sample(const Toolchain& toolchain, const Arguments& flags) {
    return build_c(toolchain, sample_source,
                   Arguments{"-O0", "-static", "-ffunction-sections", "-Wl,--gc-sections"} + flags);
}

const std::string marked_up_file = "<img src=x onerror=alert(1)>&'|`{{ a }}.c";
const std::string marked_up_symbol = "<script>alert(2)</script>";

Guest marked_up() {
    const std::string source = "int odd(void) __asm__(\"\\\"" + marked_up_symbol + "\\\"\");\n" +
                               "int odd(void) { return 0; }\r\n"
                               "/* </script><script>alert(3)</script> <!-- data --> {number} \x1b[2J \xff */\n"
                               "int main(void) { return odd(); }\n";
    return build_guest(aarch64(), {{marked_up_file, source}}, {"-O0", "-static"});
}

void run(const Guest& guest, const Arguments& options, const Arguments& arguments) {
    const Finished finished = emucov(Arguments{"run"} + options + Arguments{guest.program} + arguments);
    ASSERT_EQ(finished.status, 0) << finished;
}

std::string output_for(const Arguments& arguments) {
    const Finished finished = emucov(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_EQ(finished.err, "");
    return finished.out;
}

nlohmann::json json_report(const Arguments& options) {
    return nlohmann::json::parse(output_for(Arguments{"report", "--json", "-"} + options));
}

std::string squeezed(const std::string& text) {
    std::string result;
    for (const char character : text) {
        if (character != ' ' || (!result.empty() && result.back() != ' ' && result.back() != '\n')) {
            result += character;
        }
    }
    return result;
}

const nlohmann::json& element_with(const nlohmann::json& list, const std::string& key, const nlohmann::json& value) {
    for (const nlohmann::json& element : list) {
        if (element.at(key) == value) {
            return element;
        }
    }
    throw std::runtime_error("no element has the " + key + " " + value.dump());
}

} // namespace emucov::test
