#pragma once

// The state behind a Cortex-M's system registers. Names and bits are those of the Armv7-M Architecture Reference Manual
// (DDI 0403), chapters B3 and C1, and of the Armv8-M one (DDI 0553), chapter D1.

#include "emu/baremetal/cortex_m/mpu.hpp"
#include "emu/baremetal/cortex_m/nvic.hpp"
#include "emu/baremetal/cortex_m/sau.hpp"
#include "emu/baremetal/cortex_m/timers.hpp"

#include <cstdint>
#include <map>
#include <optional>

namespace emucov {

namespace aircr {
inline constexpr std::uint32_t bfhfnmins = 1U << 13;
}

namespace scr {
inline constexpr std::uint32_t sleeponexit = 1U << 1;
}

namespace ccr {
inline constexpr std::uint32_t nonbasethrdena = 1U << 0;
inline constexpr std::uint32_t usersetmpend = 1U << 1;
inline constexpr std::uint32_t unalign_trp = 1U << 3;
inline constexpr std::uint32_t div_0_trp = 1U << 4;
inline constexpr std::uint32_t bfhfnmign = 1U << 8;
inline constexpr std::uint32_t stkalign = 1U << 9;
inline constexpr std::uint32_t stkofhfnmign = 1U << 10;
} // namespace ccr

namespace cfsr {
inline constexpr std::uint32_t iaccviol = 1U << 0;
inline constexpr std::uint32_t daccviol = 1U << 1;
inline constexpr std::uint32_t munstkerr = 1U << 3;
inline constexpr std::uint32_t mstkerr = 1U << 4;
inline constexpr std::uint32_t mlsperr = 1U << 5;
inline constexpr std::uint32_t mmarvalid = 1U << 7;
inline constexpr std::uint32_t ibuserr = 1U << 8;
inline constexpr std::uint32_t preciserr = 1U << 9;
inline constexpr std::uint32_t unstkerr = 1U << 11;
inline constexpr std::uint32_t stkerr = 1U << 12;
inline constexpr std::uint32_t lsperr = 1U << 13;
inline constexpr std::uint32_t bfarvalid = 1U << 15;
inline constexpr std::uint32_t undefinstr = 1U << 16;
inline constexpr std::uint32_t invstate = 1U << 17;
inline constexpr std::uint32_t invpc = 1U << 18;
inline constexpr std::uint32_t nocp = 1U << 19;
inline constexpr std::uint32_t stkof = 1U << 20;
inline constexpr std::uint32_t unaligned = 1U << 24;
inline constexpr std::uint32_t divbyzero = 1U << 25;
} // namespace cfsr

namespace hfsr {
inline constexpr std::uint32_t forced = 1U << 30;
inline constexpr std::uint32_t debugevt = 1U << 31;
} // namespace hfsr

namespace fpccr {
inline constexpr std::uint32_t lspact = 1U << 0;
inline constexpr std::uint32_t user = 1U << 1;
inline constexpr std::uint32_t s = 1U << 2;
inline constexpr std::uint32_t thread = 1U << 3;
inline constexpr std::uint32_t hfrdy = 1U << 4;
inline constexpr std::uint32_t mmrdy = 1U << 5;
inline constexpr std::uint32_t bfrdy = 1U << 6;
inline constexpr std::uint32_t sfrdy = 1U << 7;
inline constexpr std::uint32_t monrdy = 1U << 8;
inline constexpr std::uint32_t splimviol = 1U << 9;
inline constexpr std::uint32_t ufrdy = 1U << 10;
inline constexpr std::uint32_t ts = 1U << 26;
inline constexpr std::uint32_t clronret = 1U << 28;
inline constexpr std::uint32_t lspen = 1U << 30;
inline constexpr std::uint32_t aspen = 1U << 31;
} // namespace fpccr

/// CP10 and CP11, with full access.
inline constexpr std::uint32_t cpacr_fpu = 0xfU << 20;
inline constexpr std::uint32_t dfsr_bkpt = 1U << 1;
inline constexpr std::uint32_t stir_address = 0xe000ef00;

/// Everything in the system registers that a reset restores.
struct SystemState {
    Nvic nvic;
    CoreTimers timers;
    Mpu mpu;
    Mpu non_secure_mpu; ///< Only `tta` and `ttat` consult it.
    Sau sau;

    std::uint32_t vtor = 0;
    std::uint32_t aircr = 0; ///< Armv8-M's security bits. PRIGROUP is in the NVIC.
    std::uint32_t scr = 0;
    std::uint32_t ccr = 0;
    std::uint32_t cfsr = 0;
    std::uint32_t hfsr = 0;
    std::uint32_t dfsr = 0;
    std::uint32_t mmfar = 0;
    std::uint32_t bfar = 0;
    std::uint32_t cpacr = 0;
    std::uint32_t fpccr = 0;
    std::uint32_t fpcar = 0;
    std::uint32_t fpdscr = 0;
    bool reset_requested = false;

    std::uint32_t cycle_count = 0;                 ///< DWT_CYCCNT, as of `counting_since`.
    std::optional<std::uint64_t> counting_since;   ///< Empty while the counter is off.
    std::map<std::uint32_t, std::uint32_t> stored; ///< The last values of the registers that only read back.
};

constexpr std::uint32_t bits_if(bool condition, std::uint32_t bits) {
    return condition ? bits : 0;
}

} // namespace emucov
