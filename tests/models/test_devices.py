import pytest
import torch

from vicinal import InputError, runtime
from vicinal.cli import main
from vicinal.models.training.devices import check_device, torch_device


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


def test_a_gpu_is_taken_only_when_asked_for_and_usable(gpu, monkeypatch):
    assert [torch_device(name) for name in ("auto", "cuda", "cuda:1")] == [None, "cuda", None]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # counted, but its driver is too old
    assert torch_device("cuda") is None
    with pytest.raises(InputError, match="no GPU"):
        check_device("cuda")


@pytest.mark.parametrize("setting", [{"cluster": object()}, {"is_worker": True}])
def test_workers_do_not_share_a_gpu(gpu, setting):
    check_device("cuda")
    with runtime.using(**setting), pytest.raises(InputError, match="same GPU"):
        check_device("cuda")


def test_a_full_gpu_gets_a_message(monkeypatch, capsys, tmp_path):
    def overflow(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("vicinal.workflows.predict.predict", overflow)
    with pytest.raises(SystemExit, match="1"):
        main(["predict", "nodes.csv", "-o", str(tmp_path / "out.csv")])
    assert "The GPU is out of memory" in capsys.readouterr().err
