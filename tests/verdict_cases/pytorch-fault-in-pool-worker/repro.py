import multiprocessing

import torch


def divide_minimum(divisor):
    return torch.div(torch.tensor([-(2**63)]), torch.tensor([divisor]), rounding_mode="trunc").item()


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(divide_minimum, [2, -1, 4]))
