// Arithmetic, random numbers, and the gradients of reductions. A `gradient` is that of a function's result.

FORMULA double copy(double x) { return x; }
FORMULA double scaled_sum(double a, double b, double scale) { return fma(b, scale, a); }
FORMULA double weighted_sum(double a, double a_weight, double b, double b_weight) { return fma(a, a_weight, b * b_weight); }
FORMULA double product(double a, double b) { return a * b; }
FORMULA double quotient(double a, double b) { return a / b; }
FORMULA double cube(double x) { return x * x * x; }
FORMULA double square_root(double x) { return sqrt(x); }
FORMULA double inverse_root(double x, double epsilon) { return 1.0 / sqrt(x + epsilon); }
FORMULA double add_product(double a, double b, double c, double scale) { return fma(b * c, scale, a); }
FORMULA double add_quotient(double a, double b, double c, double scale) { return fma(b / c, scale, a); }
FORMULA double squared_difference(double a, double b) { return (a - b) * (a - b); }

FORMULA double interpolate(double start, double end, double weight) {
    return choose(fabs(weight) < 0.5, fma(weight, end - start, start), fma(weight - 1.0, end - start, end));
}

// Any NaN gives NaN. An x that equals a limit stays, with its own sign of zero.
FORMULA double clamped(double x, double low, double high) {
    return choose(low == low && high == high, at_most(at_least(x, low), high), NOT_A_NUMBER);
}

// A `draw` is uniform, from 0 to just below 1.
FORMULA double bernoulli(double draw, double probability) { return choose(draw < probability, 1.0, 0.0); }

// One of `count` evenly spaced numbers.
FORMULA double uniform_step(double draw, double count, double low, double spacing) { return fma(floor(draw * count), spacing, low); }

// Its logarithm is never zero or infinite.
FORMULA double exponential_draw(double draw, double rate) { return -log_of(at_least(draw, 1e-16)) / rate; }

// By Box and Muller's method.
FORMULA double normal_draw(double radial, double angular, double mean, double deviation) {
    return fma(sqrt(exponential_draw(radial, 0.5)) * cos_of(6.283185307179586 * angular), deviation, mean);
}

// The gradient of a sum of squared deviations that was divided by twice the divisor.
FORMULA double deviation_backward(double gradient, double x, double centre, double divisor) { return gradient * (x - centre) / divisor; }

// The same for the root of that sum over the divisor. It is zero where the root is.
FORMULA double root_backward(double gradient, double x, double centre, double root, double divisor) {
    return choose(root == 0.0, 0.0, deviation_backward(gradient, x, centre, root * divisor));
}

// The elements that tie for an extremum share its gradient.
FORMULA double extremum_backward(double gradient, double x, double extremum, double ties) {
    return gradient * choose(x == extremum, 1.0, 0.0) / ties;
}

FORMULA double logsumexp_backward(double gradient, double x, double greatest, double total) { return gradient * exp_of(x - greatest) / total; }

FORMULA double prod_backward(double gradient, double x, double product_of_nonzeros, double zeros) {
    let of_others = choose(x == 0.0, choose(zeros == 1.0, product_of_nonzeros, 0.0), choose(zeros == 0.0, product_of_nonzeros / x, 0.0));
    return gradient * of_others;
}

FORMULA double norm_backward(double gradient, double x, double result, double order) {
    return choose(x == 0.0 || result == 0.0, 0.0, choose(x < 0.0, -gradient, gradient) * power(fabs(x) / result, order - 1.0));
}
