// Whole steps of the optimisers, which read and write each array once.

// It gives the parameter, its two moments, and AMSGrad's peak of the second. Without AMSGrad, the peak is zero.
// The `penalty` is a weight decay that joins the gradient, as in Adam, and the `decay` one that does not, as in AdamW.
FUSED void adam(Row row, double parameter, double mean, double square, double peak, double gradient,
                double steps, double rate, double beta1, double beta2, double epsilon, double penalty, double decay) {
    let slope = fma(parameter, penalty, gradient);
    let new_mean = interpolate(mean, slope, 1.0 - beta1);
    let new_square = fma(square, beta2, (1.0 - beta2) * slope * slope);
    let new_peak = at_least(new_square, peak);
    let divisor = sqrt(new_peak / (1.0 - power(beta2, steps))) + epsilon;
    output(row, fma(-rate / (1.0 - power(beta1, steps)), new_mean / divisor, parameter * fma(-rate, decay, 1.0)));
    output(row, new_mean);
    output(row, new_square);
    output(row, new_peak);
}

// It gives the parameter and its velocity.
FUSED void sgd(Row row, double parameter, double velocity, double gradient,
               double rate, double momentum, double dampening, double penalty, double nesterov) {
    let slope = fma(parameter, penalty, gradient);
    let new_velocity = fma(velocity, momentum, (1.0 - dampening) * slope);
    output(row, fma(-rate, choose(nesterov == 0.0, new_velocity, fma(new_velocity, momentum, slope)), parameter));
    output(row, new_velocity);
}
