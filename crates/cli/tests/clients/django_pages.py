"""Goes through the admin pages, in Django's shell, and prints the users who are left."""

from django.contrib.auth.models import Group, Permission, User
from django.test import Client

browser = Client(headers={"host": "localhost"})
USERS = "/admin/auth/user/"

assert browser.post("/admin/login/", {"username": "root", "password": "wrong"}).status_code == 200
signed_in = browser.post("/admin/login/", {"username": "root", "password": "a long password"})
assert signed_in.status_code == 302

for name in ["Müller", "okafor"]:
    form = {"username": name, "password1": "another long one", "password2": "another long one"}
    assert browser.post(USERS + "add/", form).status_code == 302
assert "already exists" in browser.post(USERS + "add/", form).text
permissions = list(Permission.objects.values_list("id", flat=True)[:3])
form = {"name": "nurses", "permissions": permissions}
assert browser.post("/admin/auth/group/add/", form).status_code == 302

found = browser.get(USERS, {"q": "müll", "is_active__exact": 1, "o": "-1"}).text
assert "Müller" in found
assert "okafor" not in found

user = User.objects.get(username="Müller")
user.groups.add(Group.objects.get())
assert len(User.objects.get(id=user.id).get_all_permissions()) == 3
assert "nurses" in browser.get(f"{USERS}{user.id}/change/").text
assert browser.post(f"{USERS}{user.id}/delete/", {"post": "yes"}).status_code == 302
others = list(User.objects.exclude(username="root").values_list("id", flat=True))
form = {"action": "delete_selected", "_selected_action": others, "post": "yes"}
assert browser.post(USERS, form).status_code == 302
assert "Müller" in browser.get("/admin/").text
print(list(User.objects.values_list("username", flat=True)))
