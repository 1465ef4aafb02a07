import jax
import jax.numpy as jnp
from jax import lax


@jax.jit
def converge():
    goal = jnp.array([0, 0])

    def update(state):
        return jnp.zeros_like(state)

    return lax.while_loop(lambda state: jnp.any(state != goal), update, goal)


print(converge())
