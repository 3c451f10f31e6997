from autocontext.train.contract import Trained, Trainer, Training

__all__ = ["Trained", "Trainer", "Training"]
