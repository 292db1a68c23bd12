// Templates, inlining, a lambda, a landing pad, a static guard and entry values, in little debug information.

int outside(int);

namespace shapes {

struct Guard {
    int id;
    ~Guard() { outside(id); }
};

template <typename Value>
inline Value larger(Value left, Value right) {
    const Value difference = left - right;
    return difference > 0 ? outside(left) : right;
}

__attribute__((noinline)) int twice(int value, int unused) {
    outside(1);
    return outside(value) * 2;
}

} // namespace shapes

extern "C" int start(int count, long limit) {
    static const int first = outside(0);
    const shapes::Guard guard{count};
    const auto step = [&](int index) { return shapes::larger(index, first) + shapes::larger<long>(limit, 3); };
    int sum = 0;
    for (int index = 0; index < count && sum != 7; ++index) { // LCOV_EXCL_BR_LINE
        sum += step(index);
    }
    return shapes::twice(sum, 5);
}
