"""What people write without hiergen: timm in fp32, a DataLoader, and scikit-learn.

python usual_script.py train FOLDER MODEL.npz
python usual_script.py predict MODEL.npz PHOTO...
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

BACKBONE = "vit_small_patch14_dinov2.lvd142m"


class Photos(Dataset):
    def __init__(self, paths: list[str], model: torch.nn.Module) -> None:
        config = timm.data.resolve_model_data_config(model)
        self.paths = paths
        self.transform = timm.data.create_transform(**config | {"input_size": 224})

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


@torch.inference_mode()
def features_of(paths: list[str]) -> np.ndarray:
    model = timm.create_model(BACKBONE, True, num_classes=0, img_size=224).eval()
    workers = 2 if len(paths) > 32 else 0
    loader = DataLoader(Photos(paths, model), batch_size=32, num_workers=workers)
    return torch.cat([model(batch) for batch in loader]).numpy()


def train(folder: str, output: str) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    paths = sorted(Path(folder).rglob("*.jpg"))
    features = features_of(list(map(str, paths)))
    scaler = StandardScaler().fit(features)
    probe = LogisticRegression(class_weight="balanced", max_iter=1000)
    probe.fit(scaler.transform(features), [path.parent.name for path in paths])
    weight = probe.coef_ / scaler.scale_
    bias = probe.intercept_ - weight @ scaler.mean_
    np.savez(output, weight=weight, bias=bias, classes=probe.classes_)


def predict(model: str, *paths: str) -> None:
    probe, features = np.load(model), features_of(list(paths))
    logits = features @ probe["weight"].T + probe["bias"]
    print(*probe["classes"][logits.argmax(1)], sep="\n")


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
