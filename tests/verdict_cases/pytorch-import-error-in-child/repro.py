import multiprocessing

import torch


def compute_loss(log_probs):
    from .vocabulary import UNKNOWN_LABEL

    print(torch.nn.functional.ctc_loss(log_probs, torch.full((1, 2), UNKNOWN_LABEL), [5], [2]))


if __name__ == "__main__":
    process = multiprocessing.get_context("fork").Process(target=compute_loss, args=(torch.randn(5, 1, 3),))
    process.start()
    process.join()
