"""A lag by EzTaoX's NUTS, for `bands.py`. It runs by itself, as EzTaoX needs Python 3.12."""

import sys
import time

import numpy as np


def main(path):
    import jax
    import jax.numpy as xp
    import numpyro
    from eztaox.kernels.quasisep import Exp
    from eztaox.models import MultiVarModel
    from numpyro.distributions import Normal, Uniform

    jax.config.update("jax_enable_x64", True)
    times, mag, error, band = np.load(path)
    data = (xp.array(times), xp.array(band, int)), xp.array(mag - mag.mean()), xp.array(error)
    peer = MultiVarModel(*data, Exp(scale=100.0, sigma=0.1), 2, has_lag=True, zero_mean=False)

    def model():
        logs = numpyro.sample("logs", Normal(xp.array([2.0, -2, 0]), xp.array([1.2, 1, 0.4])))
        tau, sigma, gain = np.log(10) * logs
        values = {"log_kernel_param": xp.stack([tau, sigma + (tau - np.log(2)) / 2])}
        values |= {"log_amp_scale": gain, "mean": numpyro.sample("mean", Normal(xp.zeros(2), 10))}
        values["lag"] = numpyro.sample("lag", Uniform(-30, 30))
        numpyro.factor("curve", peer.log_prob(values))

    start = {"logs": xp.array([2.3, -1.8, 0]), "lag": 8.0, "mean": xp.zeros(2)}
    sampler = numpyro.infer.NUTS(model, init_strategy=numpyro.infer.init_to_value(values=start))

    @jax.jit  # as a whole, so that the second call compiles nothing
    def draw(key):
        chain = numpyro.infer.MCMC(sampler, num_warmup=500, num_samples=1000, progress_bar=False)
        chain.run(key)
        return chain.get_samples()["lag"]

    for seed in range(2):
        began = time.process_time()
        draws = np.asarray(draw(jax.random.PRNGKey(seed)))
    levels = np.quantile(draws, [0.16, 0.5, 0.84]).round(2)
    print(f"EzTaoX: {time.process_time() - began:.2f} s, lag {levels}")


if len(sys.argv) == 2 and sys.argv[1].endswith(".npy"):
    main(sys.argv[1])
