import numpy as np
import pandas as pd

import argsortd

scores = np.array([[0.3, 0.9, 0.1], [0.5, np.nan, 0.7]], np.float32)
print(argsortd.argsort(scores, order="desc", limit=2).tolist())

sales = pd.DataFrame({"city": ["Oslo", "Lima", "Lima"], "price": [7, 3, 9]})
print(argsortd.topk(sales, 1, by="price", group="city").to_dict("list"))
