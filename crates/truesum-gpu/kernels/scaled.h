// A product's estimate: `sign * mantissa * 2^exponent`. The twin of `Scaled` in truesum-cpu.

typedef struct {
    Ball mantissa;
    double exponent, sign;
} Scaled;

// Moves the exponent out of a mantissa that is at least one.
INLINE Scaled rescaled(Ball mantissa, double exponent, double sign) {
    int moved = (int)(f64_to_bits(mantissa.high) >> 52) - 1023;
    double scale = two_to(-moved);
    Scaled product = {ball(mantissa.high * scale, mantissa.low * scale, mantissa.error * scale), exponent + moved, sign};
    return product;
}

INLINE Scaled scaled_product(Scaled a, Scaled b) {
    return rescaled(times(a.mantissa, b.mantissa), a.exponent + b.exponent, a.sign * b.sign);
}

INLINE Outcome round_scaled(Scaled product) {
    if (fabs(product.sign) != 1.0) {
        return INPUT_KIND >= KIND_FLOAT ? encoded(product.sign) : outcome(0, product.sign == 0.0);
    }
    int exponent = (int)fmin(fmax(product.exponent, -1100.0), 1100.0);
    if (OUTPUT_IS_FLOAT && OUTPUT_SIZE == 8) {
        double value;
        if (exponent < -1022) {
            double scale = two_to(exponent + 1022);
            Ball scaled = ball(product.mantissa.high * scale, product.mantissa.low * scale, product.mantissa.error * scale);
            bool decided = round_to_f64(plus_number(scaled, 1.0), &value);
            return encoded_if(product.sign * ((value - 1.0) * 0x1p-1022), decided && value < 2.0);
        }
        bool decided = round_to_f64(product.mantissa, &value) && (exponent > -1022 || value > 1.0);
        return encoded_if(product.sign * value * two_to(exponent / 2) * two_to(exponent - exponent / 2), decided);
    }
    double scale = two_to(min(max(exponent, -300), 300));
    Ball mantissa = product.mantissa;
    Ball scaled = ball(mantissa.high * scale * product.sign, mantissa.low * scale * product.sign, mantissa.error * scale);
    return OUTPUT_IS_FLOAT ? round_to_float(scaled) : round_to_integer(scaled);
}
