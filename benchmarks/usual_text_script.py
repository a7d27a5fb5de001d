"""What people write without hiergen: sentence-transformers, and a tuned probe.

python usual_text_script.py train|predict TABLE.csv MODEL
"""

import sys

import joblib
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

if __name__ == "__main__":
    work, table, model = sys.argv[1], pd.read_csv(sys.argv[2]), sys.argv[3]
    encoder = SentenceTransformer(ENCODER, local_files_only=True)
    features = encoder.encode(table["text"].tolist())
    if work == "train":
        search = GridSearchCV(
            LogisticRegression(max_iter=200), {"C": [1, 10, 100]}, cv=4
        )
        joblib.dump(search.fit(features, table["label"]), model)
    else:
        print(*joblib.load(model).predict(features), sep="\n")
