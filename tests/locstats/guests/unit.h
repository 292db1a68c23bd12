/* One unit of a library, as C or as C++. It is compiled twice, with different definitions of OWN(name). */

extern int sink(int value);
extern void keep(int* address);

static inline __attribute__((always_inline)) int scale(int value, int factor, int unused) {
    static int calls;
    extern int bias;
    const int limit = 1000;
    int product = value * factor;
    if (product > limit) {
        int excess = product - limit;
        int never = sink(excess) * 3;
        calls += excess;
        (void)never;
    }
    (void)unused;
    return product + bias;
}

static int __attribute__((noinline)) cloned(int mode, int value, int ignored) {
    int result = sink(value + mode);
    (void)ignored;
    return result + sink(mode);
}

static int both(int left, int right) {
    int sum = sink(left) + right;
    return sink(sum);
}
int (*OWN(pointer))(int, int) = both;

int OWN(loop)(const int* values, int count, double weight) {
    int (*callback)(int, int) = OWN(pointer);
    int total = 0;
    int stored = count;
    for (int index = 0; index < count; ++index) {
        int value = values[index];
        if (__builtin_expect(value < 0, 0)) {
            int negated = -value;
            total += scale(negated, 7, index);
            continue;
        }
        total += scale(value, count, 0) + cloned(4, value, total);
    }
    keep(&stored);
    return callback(total, (int)weight) + both(stored, 2) + sink(0);
}

#ifdef __cplusplus
namespace {
struct Counter {
    explicit Counter(int start) : value(sink(start)) {}
    ~Counter() { sink(value); }
    int add(int step, int) { return value += sink(step); }
    int value;
};
} // namespace

template <typename... Values>
int sum_of(Values... values) {
    return (sink(values) + ...);
}

template <typename Function>
__attribute__((noinline)) int twice(Function function, int seed) {
    return function(function(seed));
}

inline int with_local_class(int start) {
    struct Local {
        __attribute__((noinline)) static int step(int from) { return sink(from) + sink(1); }
    };
    return Local::step(start);
}

int OWN(objects)(int start, int step) {
    Counter counter(start);
    auto next = [&](int extra) { return counter.add(step + extra, 0); };
    return twice(next, step) + sum_of(start, step, 3) + with_local_class(step);
}
#endif
