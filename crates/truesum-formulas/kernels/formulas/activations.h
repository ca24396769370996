// Activations and their gradients. A backward formula takes the function's argument x, or its result y.

#define SQRT_HALF 0.7071067811865476
#define INVERSE_SQRT_2_PI 0.3989422804014327
#define SQRT_8_OVER_PI 1.5957691216057308
#define GELU_CUBIC 0.044715

FORMULA double tanh_backward(double gradient, double y) { return gradient * fma(-y, y, 1.0); }
FORMULA double sigmoid_backward(double gradient, double y) { return gradient * (1.0 - y) * y; }

INLINE double normal_distribution(double x) { return 0.5 * erfc_of(-SQRT_HALF * x); }

FORMULA double gelu(double x) { return x * normal_distribution(x); }

FORMULA double gelu_backward(double gradient, double x) {
    return gradient * fma(x * INVERSE_SQRT_2_PI, exp_of(-0.5 * x * x), normal_distribution(x));
}

// (1 + tanh t) / 2 is the sigmoid of 2 t, which does not cancel.
INLINE double gelu_logit(double x) { return SQRT_8_OVER_PI * fma(GELU_CUBIC * x, x * x, x); }

FORMULA double tanh_gelu(double x) { return x * sigmoid(gelu_logit(x)); }

FORMULA double tanh_gelu_backward(double gradient, double x) {
    let slope = SQRT_8_OVER_PI * fma(3.0 * GELU_CUBIC, x * x, 1.0);
    return gradient * sigmoid(gelu_logit(x)) * fma(x * slope, sigmoid(-gelu_logit(x)), 1.0);
}

FORMULA double silu(double x) { return x * sigmoid(x); }
FORMULA double silu_backward(double gradient, double x) { return gradient * sigmoid(x) * fma(x, sigmoid(-x), 1.0); }

INLINE double log_one_plus_exp(double x) { return at_least(x, 0.0) + log1p_of(exp_of(-fabs(x))); }

FORMULA double softplus(double x, double beta, double threshold) { return choose(x * beta > threshold, x, log_one_plus_exp(x * beta) / beta); }

FORMULA double softplus_backward(double gradient, double x, double beta, double threshold) {
    return gradient * choose(x * beta > threshold, 1.0, sigmoid(x * beta));
}

// The value where x is strictly between the limits. A limit of NaN is none.
FORMULA double gate(double value, double x, double low, double high, double otherwise) { return choose(x <= low || x >= high, otherwise, value); }

// A leaky ReLU if the value is x, and its gradient if the value is the gradient.
FORMULA double leak(double value, double x, double slope) { return choose(x > 0.0, value, value * slope); }

FORMULA double hardsigmoid(double x) { return clamped(x + 3.0, 0.0, 6.0) / 6.0; }
FORMULA double hardsigmoid_backward(double gradient, double x) { return choose(x > -3.0 && x < 3.0, gradient / 6.0, 0.0); }
FORMULA double hardswish(double x) { return x * hardsigmoid(x); }

FORMULA double hardswish_backward(double gradient, double x) {
    return choose(x <= -3.0, 0.0, choose(x < 3.0, gradient * (x / 3.0 + 0.5), gradient));
}

// The binary cross-entropy of a logit.
FORMULA double logistic_loss(double x, double target, double weight, double positive_weight) {
    return weight * fma(1.0 - target, log_one_plus_exp(x), positive_weight * target * log_one_plus_exp(-x));
}
