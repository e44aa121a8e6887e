"""The baseline for `dxreport summary`: python plain_summary.py DATA.csv"""

import sys

import pandas as pd
from sklearn import metrics


def main(path):
    data = pd.read_csv(path, usecols=["truth", "score"]).dropna()
    truth, score = (data["truth"] == "disease").to_numpy(), data["score"].to_numpy()
    calls = score >= 0.5
    table = metrics.confusion_matrix(truth, calls)
    tn, fp, fn, tp = table.ravel()
    print(table)
    print(f"Sensitivity {tp / (tp + fn):.3f}, specificity {tn / (tn + fp):.3f}")
    print(f"PPV {tp / (tp + fp):.3f}, NPV {tn / (tn + fn):.3f}")
    print(f"MCC {metrics.matthews_corrcoef(truth, calls):.3f}")
    print(f"AUC {metrics.roc_auc_score(truth, score):.3f}")
    print(f"Average precision {metrics.average_precision_score(truth, score):.3f}")
    print(f"Brier {metrics.brier_score_loss(truth, score):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
