"""The site caches in Redis if $CACHE is "redis", and else in a memcached pool."""
import os
import secrets

SECRET_KEY = secrets.token_hex()  # the site signs nothing
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]

host, port = os.environ["DATABASE"].split(":")
DATABASES = {"default": {"ENGINE": "django.db.backends.mysql", "HOST": host, "PORT": port, "NAME": "shop",
                         "USER": "site", "PASSWORD": os.environ["SITE_PASSWORD"], "OPTIONS": {"charset": "utf8mb4"}}}

if os.getenv("CACHE") == "redis":
    backend, location = "django_redis.cache.RedisCache", "redis://" + os.environ["REDIS"]
else:
    backend = "django.core.cache.backends.memcached.PyMemcacheCache"
    location = [os.environ["MEMCACHED_1"], os.environ["MEMCACHED_2"]]
CACHES = {"default": {"BACKEND": backend, "LOCATION": location, "KEY_PREFIX": "shop"}}
