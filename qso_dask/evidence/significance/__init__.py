"""How often noise alone gives a sinusoid a Bayes factor as large as a curve's."""
