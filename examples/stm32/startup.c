/* Brings up an STM32F407 with an 8 MHz crystal, and sends printf to USART2. Nothing here knows about emucov. */
#include <stdint.h>
#include <string.h>

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define FLASH_ACR REGISTER(0x40023c00)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_AFRL REGISTER(0x40020020)
#define USART2_SR REGISTER(0x40004400)
#define USART2_DR REGISTER(0x40004404)
#define USART2_BRR REGISTER(0x40004408)
#define USART2_CR1 REGISTER(0x4000440c)
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)

enum {
    CORE_HZ = 168000000,
    HSEON = 1 << 16,
    HSERDY = 1 << 17,
    PLLON = 1 << 24,
    PLLRDY = 1 << 25,
    SW_PLL = 2,
    SWS = 3 << 2,
    SWS_PLL = 2 << 2,
    TXE = 1 << 7,
};

extern char _estack[], _sidata[], _sdata[], _edata[], _sbss[], _ebss[];
int main(void);

static volatile uint32_t milliseconds;

static void start_clocks(void) {
    RCC_CR |= HSEON;
    while (!(RCC_CR & HSERDY)) {
    }
    RCC_PLLCFGR = 7 << 24 | 1 << 22 | 336 << 6 | 8; /* 8 MHz / 8 * 336 / 2 */
    RCC_CR |= PLLON;
    while (!(RCC_CR & PLLRDY)) {
    }
    FLASH_ACR = 5;                        /* Wait states. */
    RCC_CFGR = 4 << 13 | 5 << 10 | SW_PLL; /* APB2 at a half, APB1 at a quarter. */
    while ((RCC_CFGR & SWS) != SWS_PLL) {
    }
    SYST_RVR = CORE_HZ / 1000 - 1;
    SYST_CSR = 7;
}

static void start_uart(void) {
    RCC_AHB1ENR |= 1;       /* Port A. */
    RCC_APB1ENR |= 1 << 17; /* USART2. */
    GPIOA_MODER |= 2 << 4;  /* PA2 is its output. */
    GPIOA_AFRL |= 7 << 8;
    USART2_BRR = CORE_HZ / 4 / 115200;
    USART2_CR1 = 1 << 13 | 1 << 3;
}

int _write(int file, const char* text, int size) {
    (void)file;
    for (int index = 0; index < size; ++index) {
        while (!(USART2_SR & TXE)) {
        }
        USART2_DR = text[index];
    }
    return size;
}

void Reset_Handler(void) {
    memcpy(_sdata, _sidata, _edata - _sdata);
    memset(_sbss, 0, _ebss - _sbss);
    start_clocks();
    start_uart();
    while (milliseconds < 500) { /* Time to open a terminal. */
    }
    main();
    for (;;) {
    }
}

static void SysTick_Handler(void) {
    ++milliseconds;
}

static void Default_Handler(void) {
    for (;;) {
    }
}

__attribute__((section(".isr_vector"), used)) static void* const vectors[] = {
    _estack, Reset_Handler, [2 ... 14] = Default_Handler, SysTick_Handler};
