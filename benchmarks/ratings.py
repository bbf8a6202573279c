"""Fit the default rating recipe and tuned Surprise SVD on nine tenths of a log, on one thread.

`ratio` is Surprise's fitting time over alsobuy's. Surprise is handed its index ready-made, while
alsobuy's time includes building its own. Compilation is left out.
"""

import argparse
import time
from pathlib import Path

from surprise import SVD
from threadpoolctl import threadpool_limits

from alsobuy.evaluation.ratings import split_ratings, surprise_rmse, surprise_trainset
from alsobuy.events.log import read_log
from alsobuy.models.ratings.model import RatingModel
from alsobuy.models.ratings.predictor import rmse
from alsobuy.settings import Settings

# Tuned for MovieLens 1M.
TUNED = {"n_factors": 100, "n_epochs": 60, "lr_all": 0.007, "reg_all": 0.05, "init_std_dev": 0.02}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="a file of user, item and rating")


def run(args: argparse.Namespace) -> dict[str, float]:
    with read_log([args.log], Settings.of()) as source:
        training, test = split_ratings(source)
    RatingModel().fit(training.shoppers[:100], training.items[:100], training.values[:100])
    model = RatingModel()
    with threadpool_limits(1):
        started = time.perf_counter()
        model.fit(training.shoppers, training.items, training.values)
        seconds = time.perf_counter() - started

        trainset = surprise_trainset(training)
        started = time.perf_counter()
        peer = SVD(**TUNED, random_state=0).fit(trainset)
        peer_seconds = time.perf_counter() - started

    predicted, _ = model.predictor().predict(test.shoppers, test.items)
    return {
        "ratings": len(training.values),
        "rmse": round(rmse(predicted, test.values), 4),
        "surprise_rmse": round(surprise_rmse(peer, test), 4),
        "seconds": round(seconds, 3),
        "surprise_seconds": round(peer_seconds, 3),
        "ratio": round(peer_seconds / seconds, 2),
    }
