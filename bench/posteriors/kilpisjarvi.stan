data {
  int N;
  vector[N] x, y;
}
parameters {
  real alpha, beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(9.31290322580645, 100);
  beta ~ normal(0, 1.0 / 30);
  y ~ normal(alpha + beta * x, sigma);
}
