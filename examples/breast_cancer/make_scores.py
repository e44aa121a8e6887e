"""Fit a logistic regression on half of the Wisconsin breast cancer data and write the other half's scores."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = ["mean radius", "mean texture", "mean smoothness"]

data = load_breast_cancer(as_frame=True)
diagnosis = data.target.map(dict(enumerate(data.target_names)))
train, held_out = train_test_split(data.data.index, test_size=0.5, stratify=diagnosis, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression())
model.fit(data.data.loc[train, FEATURES], diagnosis[train] == "malignant")

held_out = held_out.sort_values()
scores = diagnosis[held_out].to_frame("diagnosis")
scores["probability"] = model.predict_proba(data.data.loc[held_out, FEATURES])[:, 1]
scores.to_csv(Path(__file__).with_name("scores.csv"), index_label="case", float_format="%.6f")
