"""A Django project in one file. It has an N+1 and lacks an index, unless MENDED is edited."""

import os

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import models
from django.http import HttpRequest, JsonResponse
from django.urls import path

MENDED = False
DATABASE = {"NAME": "postgres", "USER": "tester", "HOST": "127.0.0.1", "PORT": os.environ["PGPORT"]}
settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "CONN_MAX_AGE": None, **DATABASE}},
)
django.setup()


class Customer(models.Model):  # type: ignore[misc]
    name = models.TextField()

    class Meta:
        app_label, db_table = "shop", "customers"


class Order(models.Model):  # type: ignore[misc]
    reference = models.TextField()
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label, db_table = "shop", "indexed_orders" if MENDED else "orders"


def orders(_: HttpRequest) -> JsonResponse:
    found = Order.objects.filter(reference="R-secret-7").order_by("id")
    found = list(found.select_related("customer") if MENDED else found)  # scanning
    names = []
    for order in found:
        names.append(order.customer.name)  # each
    return JsonResponse({"names": names})


urlpatterns = [path("orders", orders)]
application = get_wsgi_application()
