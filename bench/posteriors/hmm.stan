data {
  int N;
  vector[N] y;
}
parameters {
  simplex[2] theta1, theta2;
  positive_ordered[2] mu;
}
model {
  vector[2] from1 = log(theta1), from2 = log(theta2), belief;
  mu ~ normal([3, 10]', 1);
  belief = -0.5 * square(y[1] - mu);
  for (t in 2:N) {
    vector[2] next;
    for (j in 1:2) {
      next[j] = log_sum_exp(belief[1] + from1[j], belief[2] + from2[j]) + normal_lpdf(y[t] | mu[j], 1);
    }
    belief = next;
  }
  target += log_sum_exp(belief);
}
