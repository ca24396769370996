// Softmax, the norms, attention and dropout.
//
// A row's total must depend on neither the order of its terms nor any zeros among them. So each term, of at most 4, is rounded
// to a multiple of 2^-52, and cut into a multiple of 2^-25 and a rest of at most 2^-26. Each part is at most 2^27 of its units,
// so for up to 2^26 terms, every partial sum of either is an exact f64.

#define COARSE_ROUNDER 201326592.0
#define FINE_ROUNDER 1.5
#define GREATEST_UNIT 4.49423283715579e307

INLINE double coarse_part(double term) { return (term + COARSE_ROUNDER) - COARSE_ROUNDER; }
INLINE double fine_part(double term) { return ((term - coarse_part(term)) + FINE_ROUNDER) - FINE_ROUNDER; }

// Any terms are first scaled by the power of two at or below the greatest. An infinite one gives NaN.
INLINE double row_sum(Row row, double term) {
    let greatest = row_max(row, fabs(term));
    let exponent = exponent_of(clamped(greatest, LEAST_NORMAL, GREATEST_UNIT));
    return power_of_two(exponent) * row_sum_of_small(row, term * power_of_two(-exponent));
}

INLINE double row_mean(Row row, double term) { return row_sum(row, term) / row_length(row); }

FUSED void softmax(Row row, double x) {
    let weight = exp_of(x - row_max(row, x));
    let total = row_sum_of_small(row, weight);
    output(row, weight * (1.0 / total));
}

FUSED void log_softmax(Row row, double x) {
    let shifted = x - row_max(row, x);
    let total = row_sum_of_small(row, exp_of(shifted));
    output(row, shifted - log_of(total));
}

FUSED void softmax_backward(Row row, double gradient, double y) {
    let total = row_sum(row, gradient * y);
    output(row, y * (gradient - total));
}

FUSED void log_softmax_backward(Row row, double gradient, double y) {
    let total = row_sum(row, gradient);
    output(row, fma(-exp_of(y), total, gradient));
}

// The `scale` of a norm is the inverse of its standard deviation.
FORMULA double normalised(double x, double mean, double scale, double weight, double bias) { return fma((x - mean) * scale, weight, bias); }

// The gradient of x, given the sums over its `count` elements of the weighted gradient, and of that times the standard score.
FORMULA double normalised_backward(double gradient, double weight, double score, double scale, double total, double moment, double count) {
    return scale * (gradient * weight - fma(score, moment / count, total / count));
}

FUSED void layer_norm(Row row, double x, double weight, double bias, double epsilon) {
    let mean = row_mean(row, x);
    let scale = inverse_root(row_mean(row, squared_difference(x, mean)), epsilon);
    output(row, normalised(x, mean, scale, weight, bias));
    output(row, mean);
    output(row, scale);
}

// It also gives the standard scores, for the weight's gradient.
FUSED void layer_norm_backward(Row row, double gradient, double x, double weight, double mean, double scale) {
    let score = (x - mean) * scale;
    let total = row_sum(row, gradient * weight);
    let moment = row_sum(row, gradient * weight * score);
    let count = row_length(row);
    output(row, normalised_backward(gradient, weight, score, scale, total, moment, count));
    output(row, score);
}

FUSED void rms_norm(Row row, double x, double weight, double epsilon) {
    let scale = inverse_root(row_mean(row, x * x), epsilon);
    output(row, x * scale * weight);
    output(row, scale);
}

FUSED void rms_norm_backward(Row row, double gradient, double x, double weight, double scale) {
    let score = x * scale;
    let moment = row_sum(row, gradient * weight * score);
    let count = row_length(row);
    output(row, normalised_backward(gradient, weight, score, scale, 0.0, moment, count));
    output(row, score);
}

// What dropout multiplies an element by.
INLINE double survival(double draw, double rate) { return choose(draw < rate, 0.0, 1.0 / (1.0 - rate)); }

FUSED void dropout(Row row, double x, double draw, double rate) {
    output(row, x * survival(draw, rate));
    output(row, choose(draw < rate, 0.0, 1.0));
}

// A query that may see no key gives every key a weight of zero.
INLINE double attention_softmax(Row row, double score, double scale, double bias, double allowed) {
    let logit = choose(allowed == 0.0, -INFINITE, fma(score, scale, bias));
    let greatest = row_max(row, logit);
    let weight = exp_of(logit - choose(greatest == -INFINITE, 0.0, greatest));
    let total = row_sum_of_small(row, weight);
    return weight * (1.0 / at_least(total, 1.0));
}

FUSED void attention(Row row, double score, double scale, double bias, double allowed, double draw, double rate) {
    let weight = attention_softmax(row, score, scale, bias, allowed);
    output(row, weight * survival(draw, rate));
}

// It gives the weights again, and the gradients of the score and the bias.
FUSED void attention_backward(Row row, double score, double scale, double bias, double allowed, double draw, double rate, double gradient) {
    let weight = attention_softmax(row, score, scale, bias, allowed);
    let kept = weight * survival(draw, rate);
    let of_logit = fma(-weight, row_sum(row, kept * gradient), kept * gradient);
    output(row, kept);
    output(row, of_logit * scale);
    output(row, of_logit);
}
