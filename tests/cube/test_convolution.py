"""img2col and the convolution layouts against a direct convolution."""

import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import Space, integers, tile
from helpers.expected import take

F16, F32 = pl.DT_FP16, pl.DT_FP32


def convolved(image, weights, stride, dilation, padding, pad_value):
    padded = np.pad(image.astype(float), [(0, 0), padding[:2], padding[2:]], constant_values=pad_value)
    reach = [(size - 1) * step + 1 for size, step in zip(weights.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
    return np.einsum(
        "chwyx,ncyx->nhw", windows[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]], weights
    )


def convolution(stride, dilation, pad_value, first_column=0):
    @pl.jit
    def kernel(
        image: pl.Tensor[[2, 20, 7, 9], F16, pl.NCHW],
        weights: pl.Tensor[[24, 20, 3, 2], F16, pl.NCHW],
        out: pl.Tensor[[2, 24, pl.DYNAMIC, pl.DYNAMIC], F32, pl.NCHW],
        top: pl.DT_INT64,
    ):
        with pl.section_cube():
            window = tile(Space.Mat, [1, 2, 8, 12, 16], F16, 0, 0, pl.Layout.NC1HWC0)
            filters = tile(Space.Mat, [12, 3, 16, 16], F16, 1, 0x8000, pl.Layout.FRACTAL_Z)
            left, right = tile(Space.Left, [32, 96], F16, 2), tile(Space.Right, [96, 32], F16, 3)
            result = tile(Space.Acc, [32, 32], F32, 4)
            pl.set_validshape(window, [1, 2, 7, 9, 16])
            pl.set_validshape(filters, [12, 2, 16, 16])
            pl.load(window, image, [1, 0, 0, 0])
            pl.load(filters, weights, [0, 0, 0, 0])
            config = pl.Img2ColConfig(
                kernel=[3, 2], stride=stride, dilation=dilation, padding=[top, 1, 0, 2], pad_value=pad_value
            )
            pixels = out.shape[2] * out.shape[3]
            for first in pl.range(0, pixels, 32):
                pl.set_validshape(left, [pl.min(32, pixels - first), 96])
                pl.set_validshape(result, [pl.min(32, pixels - first), 24])
                for depth in pl.range(0, 192, 96):
                    pl.img2col(left, window, config=config, pos_m=first, pos_k=first_column + depth)
                    pl.move(right, filters, [depth, 0])
                    if depth == 0:
                        pl.matmul(result, left, right)
                    else:
                        pl.system.bar_m()
                        pl.matmul_acc(result, result, left, right)
                pl.store(out, result, [1, 0, first // out.shape[3], first % out.shape[3]])

    image, weights = integers((2, 20, 7, 9), F16), integers((24, 20, 3, 2), F16)
    expected = convolved(image[1], weights, stride, dilation, [2, 1, 0, 2], pad_value)
    out = np.zeros((2, *expected.shape), np.float32)
    kernel[1](image, weights, out, 2)
    return out[1], expected


@pytest.mark.parametrize(("stride", "dilation", "pad_value"), [([1, 1], [1, 1], 0), ([2, 1], [1, 3], -2)])
def test_a_convolution_in_two_dimensions(stride, dilation, pad_value):
    np.testing.assert_array_equal(*convolution(stride, dilation, pad_value))


def test_columns_beyond_the_expansion_are_reported(found):
    convolution([1, 1], [1, 1], 0, first_column=16)
    take(found, "out-of-bounds", "Columns 112 to 207")


def test_a_convolution_in_three_dimensions_goes_slice_by_slice():
    @pl.jit
    def kernel(
        image: pl.Tensor[[1, 16, 3, 4, 8], F16, pl.NCDHW],
        weights: pl.Tensor[[16, 16, 2, 1, 1], F16, pl.NCDHW],
        out: pl.Tensor[[1, 16, 2, 4, 8], F16, pl.NCDHW],
    ):
        with pl.section_cube():
            window = tile(Space.Mat, [1, 1, 1, 4, 8, 16], F16, 0, 0, pl.Layout.NDC1HWC0)
            filters = tile(Space.Mat, [1, 1, 16, 16], F16, 1, 0x8000, pl.Layout.FRACTAL_Z_3D)
            left, right = tile(Space.Left, [32, 16], F16, 2), tile(Space.Right, [16, 16], F16, 3)
            result = tile(Space.Acc, [32, 16], F32, 4)
            config = pl.Img2ColConfig(kernel=[1, 1], stride=[1, 1], dilation=[1, 1], padding=[0, 0, 0, 0])
            for step in pl.range(4):
                pl.load(window, image, [0, 0, step // 2 + step % 2, 0, 0])
                pl.load(filters, weights, [0, 0, step % 2, 0, 0])
                pl.img2col(left, window, config=config, pos_m=0, pos_k=0)
                pl.move(right, filters, [0, 0])
                pl.matmul(result, left, right)
                pl.store(out, result, [0, 0, step // 2, 0, 0], atomic=pl.AtomicType.AtomicAdd)

    image, weights = integers((1, 16, 3, 4, 8), F16), integers((16, 16, 2, 1, 1), F16)
    out = np.zeros((1, 16, 2, 4, 8), np.float16)
    kernel[1](image, weights, out)
    slices = np.lib.stride_tricks.sliding_window_view(image[0].astype(float), 2, 1)
    np.testing.assert_array_equal(out[0], np.einsum("cdhwk,nck->ndhw", slices, weights[..., 0, 0]))
