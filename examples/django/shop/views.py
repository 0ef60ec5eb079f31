from django.core.cache import cache
from django.shortcuts import get_object_or_404, render

from .models import Product


def index(request):
    in_stock = Product.objects.filter(stock__gt=0).order_by("id").values("id", "name")[:100]
    return render(request, "index.html", {"products": cache.get_or_set("in_stock", lambda: list(in_stock))})


def product(request, pk):
    products = Product.objects.values("id", "name", "stock")
    row = cache.get_or_set(f"product:{pk}", lambda: get_object_or_404(products, pk=pk))
    return render(request, "product.html", {"product": row})
