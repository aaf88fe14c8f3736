data {
  int N;
  vector[N] Y;
  matrix[N, 24] X;
}
transformed data {
  matrix[N, 24] centred;
  for (j in 1:24) {
    centred[:, j] = X[:, j] - mean(X[:, j]);
  }
}
parameters {
  vector[24] b;
  real Intercept;
  real<lower=0> sigma;
}
model {
  b ~ std_normal();
  Intercept ~ student_t(3, 8, 10);
  sigma ~ student_t(3, 0, 10);
  Y ~ normal_id_glm(centred, Intercept, b, sigma);
}
